# A fixed part of the labels, without the goats of more-sheep. The papers' methods and the
# benchmarks use it, so that their figures compare from one bundle to the next.
labels: [sheep-faces/faces.json]
bodies: [sheep-side/bodies.json]
sheepless: [no-sheep]
model_labels: [model-labelled.json]
folds: folds.csv
held_out_folds: [0]
