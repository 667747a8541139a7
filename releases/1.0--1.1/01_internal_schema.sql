
CREATE SCHEMA relata_internal;
GRANT USAGE ON SCHEMA relata_internal TO PUBLIC;

-- Sessions look the extension's schemas up again when an access method changes; see extension.c.
UPDATE pg_catalog.pg_am SET amname = amname WHERE amname = 'relata';

-- These keep their OIDs, and so their grants and whatever refers to them.
DO $$
DECLARE
    routine regprocedure;
BEGIN
    FOR routine IN
        SELECT oid FROM pg_catalog.pg_proc
        WHERE pronamespace = 'relata'::regnamespace AND proname = ANY ('{
            compaction_counters, derivation, empty_mirror, erase_local_copies,
            follow_edge_tables, follow_erasure, follow_publisher, give_replica_identity,
            import_check_timeline, import_keys, import_list, import_refuse, import_row_id,
            import_select, import_statement, is_piece, is_sampled, job_progress, kept_time,
            materialize_columns, materialize_key_names, materialize_net, materialize_new_events,
            materialize_refuse, materialize_require_source, materialize_unpack,
            materialize_vacate, may_materialize, piece_derivation, prepare_segments,
            published_columns, published_segments, refuse_inverted, require_finite,
            require_portion, run_staged_alter, segment_totals, streams_tidy, table_handler,
            task_states, trail, trail_join, trail_merge, trail_merge_final, trail_merge_step,
            trail_provenance, viewpoint_bound, viewpoint_shows_all, open_end_eq, open_end_ge,
            open_end_gt, open_end_le, open_end_lt, open_end_ne}')
    LOOP
        EXECUTE pg_catalog.format('ALTER ROUTINE %s SET SCHEMA relata_internal', routine);
    END LOOP;
END
$$;
ALTER VIEW relata.known_tables SET SCHEMA relata_internal;
ALTER VIEW relata.stream_rows SET SCHEMA relata_internal;

-- Release 1.0 let default privileges open its schemas.  relata trusts what it finds in them.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT pg_catalog.format('REVOKE CREATE ON SCHEMA %I FROM %s', n.nspname,
            CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
        FROM pg_catalog.pg_namespace n, pg_catalog.aclexplode(n.nspacl) a
        WHERE n.nspname IN ('relata', 'relata_history') AND a.grantee <> n.nspowner
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
