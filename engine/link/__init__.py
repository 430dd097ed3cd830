"""Two paired-comparison scales on one ruler."""
