-- Who registered a table decides whose searches follow it.
ALTER TABLE relata.edge_tables ADD author relata.role_ref;
