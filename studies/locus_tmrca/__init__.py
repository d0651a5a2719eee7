"""King and Wakeley's simulation study, and the accuracy of the mixture estimator."""
