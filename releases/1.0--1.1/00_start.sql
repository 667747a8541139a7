\echo Use "ALTER EXTENSION relata UPDATE" to load this file. \quit

-- Refuses unless the library is preloaded.
LOAD 'MODULE_PATHNAME';
