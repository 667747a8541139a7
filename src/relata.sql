\echo Use "CREATE EXTENSION relata" to load this file. \quit

-- Refuses unless the library is preloaded.
LOAD 'MODULE_PATHNAME';

GRANT USAGE ON SCHEMA relata TO PUBLIC;
