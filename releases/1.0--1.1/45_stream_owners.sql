-- A stream belongs to a role.
ALTER TABLE relata.stream_log ADD owner relata.role_ref;
