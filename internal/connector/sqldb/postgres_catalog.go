package sqldb

import (
	"context"
	"strings"

	"datastash/internal/format/schema"
)

// describe resolves domains and arrays, at any depth, to their base type.
func (p *postgres) describe(ctx context.Context, t *Table) ([]column, error) {
	rows, err := p.query(ctx, `WITH RECURSIVE resolved (attnum, attname, type_id, modifier, suffix, has_default, not_null, depth) AS (
  SELECT attnum, attname, atttypid, atttypmod, '', atthasdef OR attidentity <> '', attnotnull, 0
  FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
  UNION ALL
  SELECT attnum, attname, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END,
    CASE typtype WHEN 'd' THEN suffix ELSE '[]' END, has_default OR typdefault IS NOT NULL, not_null, depth + 1
  FROM resolved, LATERAL (SELECT * FROM pg_type WHERE oid = type_id OFFSET 0) AS by_index WHERE typtype = 'd' OR typcategory = 'A')
SELECT DISTINCT ON (attnum) attname, format_type(type_id, modifier) || suffix, has_default, not_null FROM resolved ORDER BY attnum, depth DESC`, t.name)
	return parseColumns(rows, postgresColumn), err
}

func (p *postgres) describeTable(ctx context.Context, t *Table) (tableInfo, error) {
	rows, err := p.query(ctx, `SELECT coalesce(nspname, nullif($2, ''), current_schema()), pg_table_is_visible(class.oid), relkind, row_security_active(class.oid),
  EXISTS (SELECT FROM pg_constraint WHERE conrelid = class.oid AND confrelid = class.oid)
FROM to_regclass($1) AS id LEFT JOIN pg_class AS class ON class.oid = id LEFT JOIN pg_namespace ON pg_namespace.oid = relnamespace`, t.name, t.spec.Schema)
	if err != nil {
		return tableInfo{}, err
	}
	row := rows[0]
	return tableInfo{schemaName: row[0], name: t.spec.Name, isVisible: isTrue(row[1]), isPlain: row[2] == "r", isView: row[2] == "v",
		hasRowSecurity: isTrue(row[3]), referencesItself: isTrue(row[4])}, nil
}

// listProgressTables ends with tables named after the role, for one that may not use the shared table.
func (p *postgres) listProgressTables(ctx context.Context, t *Table, schemaName string) (tables []progressTable, err error) {
	rows, err := p.query(ctx, `SELECT nspname, relname, class.oid IS NOT NULL, CASE WHEN class.oid IS NULL THEN has_schema_privilege(namespace.oid, 'CREATE')
  ELSE (SELECT bool_and(has_table_privilege(class.oid, privilege)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) AS privilege) END
FROM unnest(ARRAY[$1, $2]::name[] || current_schemas(false) || 'public'::name) WITH ORDINALITY AS schemas (nspname, rank)
JOIN pg_namespace AS namespace USING (nspname)
CROSS JOIN LATERAL unnest(ARRAY[$3::text, $3::text || '_' || current_user]::name[]) AS relname
LEFT JOIN LATERAL (SELECT oid FROM pg_class WHERE relnamespace = namespace.oid AND pg_class.relname = relname.relname) AS class ON true
WHERE has_schema_privilege(namespace.oid, 'USAGE') ORDER BY relname, rank`, t.spec.ProgressSchema, schemaName, checkpointTable)
	for _, row := range rows {
		tables = append(tables, progressTable{t.db.Table(Spec{Schema: row[0], Name: row[1]}), isTrue(row[2]), isTrue(row[3])})
	}
	return tables, err
}

func postgresColumn(name, declared string) column {
	c, words, sizes := newColumn(name, declared)
	words, c.isArray = strings.CutSuffix(words, "[]")
	switch words {
	case "text", "character varying", "character":
		c.storage, c.chars = asText, append(sizes, unlimited)[0]
	case "boolean":
		c.storage = asBool
	case "smallint":
		c.storage, c.bits = asInt, 16
	case "integer":
		c.storage, c.bits = asInt, 32
	case "bigint":
		c.storage, c.bits = asInt, 64
	case "real":
		c.storage, c.bits = asFloat, 32
	case "double precision":
		c.storage, c.bits = asFloat, 64
	case "numeric":
		c.storage = asDecimal
		c.limitNumber(sizes)
	case "date":
		c.storage = asDate
	case "timestamp without time zone", "timestamp with time zone":
		c.storage, c.scale, c.zoned = asTimestamp, append(sizes, 6)[0], words == "timestamp with time zone"
	case "time without time zone":
		c.scale, c.pattern = append(sizes, 6)[0], timePattern
	case "time with time zone":
		c.scale, c.pattern = append(sizes, 6)[0], zonedTimePattern
	case `"char"`:
		c.bytes = 1
	case "money":
		c.scale = 2
	case "name":
		c.bytes = schema.MaxName
	}
	if strings.HasPrefix(words, "interval") {
		c.scale, c.pattern = append(sizes, 6)[0], intervalPatterns[words[strings.LastIndexByte(words, ' ')+1:]]
	}
	if c.isArray {
		c.storage, c.elementStorage = asForeign, c.storage
	}
	c.allowsNonFinite = c.storage == asFloat || c.storage == asDecimal || c.kind().IsTime()
	return c
}

func (p *postgres) uniqueKeys(ctx context.Context, t *Table) ([][]string, error) {
	rows, err := p.query(ctx, `SELECT indexrelid, attname FROM pg_index
JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL ORDER BY 1`, t.name)
	return groupByFirst(rows), err
}
