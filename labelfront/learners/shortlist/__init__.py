"""The learner for very many labels: each trains on its positives and a shortlist of negatives."""
