"""A person labels picked texts, on a web page or in a spreadsheet, and the model learns from the answers."""
