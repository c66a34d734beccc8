"""Reading the checkpoints of Transformers, sentence-transformers and PEFT, from a folder or the Hub."""
