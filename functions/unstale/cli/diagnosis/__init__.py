"""The checks behind `unstale doctor`. None of them changes the cluster."""
