"""Offline evaluation of a policy: metrics, the HTML report and saliency maps."""
