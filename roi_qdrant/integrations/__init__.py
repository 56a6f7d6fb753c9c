"""A re-ranker and a retriever for each framework. Importing a module needs the extra of its name."""
