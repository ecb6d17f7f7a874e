"""The engines that generate a second voice."""
