# The recipe of the shipped bundle. docs/training.md explains each key.
labels: [sheep-faces/faces.json]
bodies: [sheep-side/bodies.json]
sheepless: [no-sheep]
model_labels: [model-labelled.json]
folds: folds.csv
held_out_folds: [0]
score_fold: 1
pose: {min_score: 0.5}
