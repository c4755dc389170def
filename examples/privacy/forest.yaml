# Your own estimator, on a table with text columns and missing values. Run it in this folder.
name: forest
studies: [privacy]
privacy:
  data: adult.csv.gz
  label_column: income
  by: [sex]
  model: { builder: "forest.py:build" }
  defences: [none, label_only, { options: { leaf: 20 } }]
