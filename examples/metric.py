"""Score predicted labels against gold ones, in one call and batch by batch."""

from hf_hierzs import load_metric

taxonomy = {"Billing": ["Refund", "Invoice"], "Shipping": ["Late delivery", "Lost parcel"]}
# The second prediction stops short, and the third lacks its parent: a logical error.
predictions = [["Billing", "Refund"], ["Shipping"], ["Invoice"]]
# Gold labels may be names, paths or ids, and gain their ancestors.
references = [["Refund"], ["Shipping > Lost parcel"], ["Billing", "Invoice"]]

results = load_metric().compute(predictions=predictions, references=references, taxonomy=taxonomy, unseen=["Invoice"])
for key, value in results.items():
    print(f"{key:24}{value:.3f}")

metric = load_metric(taxonomy=taxonomy, harmonic_macro_f1=True)
for predicted, gold in zip(predictions, references, strict=True):
    metric.add_batch(predictions=[predicted], references=[gold])
print(f"Macro-F1 as Yao et al. define it: {metric.compute()['macro_f1']:.3f}")
