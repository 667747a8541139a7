# Copies the functions, procedures, views and comments of the extension script, for an update
# script.  OR REPLACE keeps an object's OID, and with it its grants and the views on it.
#
# Such a statement starts in the first column.  It ends with the first line that ends in a
# semicolon, outside a body between $$ and $$ or between the lines "BEGIN ATOMIC" and "END;".

!quoted && /^(CREATE (FUNCTION|PROCEDURE|VIEW)|COMMENT ON) / {
	copying = 1
	sub(/^CREATE/, "CREATE OR REPLACE")
}
copying { print }
/^ *--/ { next }
gsub(/\$\$/, "") % 2 { quoted = !quoted }
!quoted && /^BEGIN ATOMIC$/ { atomic = 1 }
!quoted && /^END;$/ { atomic = 0 }
!quoted && !atomic && /; *(--.*)?$/ { copying = 0 }
