"""Results in the forms that users read: tables and the records of the output topics."""
