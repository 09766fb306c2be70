# The recipe of the large bundle's decoders. docs/training.md explains each key.
preset: large
labels: [sheep-faces/faces.json]
bodies: [sheep-side/bodies.json]
sheepless: [no-sheep, lookalikes/train]
model_labels:
  - model-labelled.json
  - ears-model-labelled.json
  - heads-model-labelled.json
  - flocks-model-labelled.json
further_points: [25-points-model-labelled.json]
folds: folds.csv
held_out_folds: [0]
