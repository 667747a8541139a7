-- Each role has its own operation ids.
ALTER TABLE relata.receipt_log DROP CONSTRAINT receipt_log_pkey;
ALTER TABLE relata.receipt_log
    ALTER role TYPE relata.role_ref USING role::relata.role_ref,
    ADD seq integer NOT NULL DEFAULT 0,
    ADD PRIMARY KEY (operation_id, seq);

CREATE FUNCTION relata.receipt_draft(operation_id text, role regrole DEFAULT NULL)
RETURNS SETOF relata.operation_receipt
AS 'MODULE_PATHNAME', 'relata_receipt' LANGUAGE c ROWS 1;
CALL relata.redefine_function('relata.receipt', 'relata.receipt_draft');
