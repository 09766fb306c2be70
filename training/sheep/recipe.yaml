# The recipe of a small bundle, on all of the labels. docs/training.md explains each key.
labels: [sheep-faces/faces.json]
bodies: [sheep-side/bodies.json]
sheepless: [no-sheep, lookalikes/train]
unlabelled:
  - unlabelled/profiles
  - more-sheep/flocks
  - more-sheep/goat-pen
  - more-sheep/goats
  - more-sheep/from-above
  - more-sheep/large
  - more-sheep/sheep-or-cattle
model_labels:
  - model-labelled.json
  - ears-model-labelled.json
  - heads-model-labelled.json
  - flocks-model-labelled.json
  - taught-model-labelled.json
further_points: [25-points-model-labelled.json]
folds: folds.csv
held_out_folds: [0]
