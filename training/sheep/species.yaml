# The recipe of a species net. docs/training.md explains each key.
labels: [sheep-faces/faces.json]
bodies: [sheep-side/bodies.json]
model_labels:
  - model-labelled.json
  - ears-model-labelled.json
  - heads-model-labelled.json
  - flocks-model-labelled.json
sheepless: [no-sheep]
folds: folds.csv
held_out_folds: [0]
lookalikes: [lookalikes/train, lookalikes/tune]
min_score: 0.5
