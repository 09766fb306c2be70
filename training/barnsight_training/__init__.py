"""Labels, augmentation, trainers and evaluation."""
