"""How the guided learner trains a rare label: on its positives and a shortlist of negatives."""
