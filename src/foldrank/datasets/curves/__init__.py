"""Conversion of every supported layout of curves to a common ascending grid."""
