-- A stream belongs to a role.
ALTER TABLE relata.stream_log ADD owner relata.role_ref;

-- It remembers its source's name and columns, and can have several tables.
ALTER TABLE relata.stream_log ADD source text, ADD columns jsonb;
DROP FUNCTION relata.materialize_delete, relata.materialize_events, relata.materialize_feed,
    relata.materialize_forget, relata.materialize_join, relata.materialize_merge,
    relata.materialize_rows, relata_internal.materialize_net, relata_internal.materialize_vacate;
