package sqldb

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

const mysqlTableIs = " WHERE TABLE_SCHEMA = COALESCE(NULLIF(?, ''), DATABASE()) AND TABLE_NAME = ? "

func (m *mySQL) describe(ctx context.Context, t *Table) ([]column, error) {
	rows, err := m.query(ctx, "SELECT COLUMN_NAME, COLUMN_TYPE, COALESCE(COLUMN_DEFAULT, 'NULL') <> 'NULL' OR EXTRA <> '', IS_NULLABLE = 'NO' "+
		"FROM information_schema.COLUMNS"+mysqlTableIs+"ORDER BY ORDINAL_POSITION", t.spec.Schema, t.spec.Name)
	return parseColumns(rows, mysqlColumn), err
}

// describeTable refuses a table whose rows a rollback would not remove.
func (m *mySQL) describeTable(ctx context.Context, t *Table) (tableInfo, error) {
	rows, err := m.query(ctx, `SELECT DATABASE(), @@lower_case_table_names, (SELECT ENGINE FROM information_schema.TABLES`+mysqlTableIs+`
AND ENGINE IN (SELECT ENGINE FROM information_schema.ENGINES WHERE TRANSACTIONS = 'NO'))`, t.spec.Schema, t.spec.Name)
	if err != nil {
		return tableInfo{}, err
	} else if engine := rows[0][2]; engine != "" {
		return tableInfo{}, failf("the table %q has the engine %s, which has no transactions, so a failure would double rows; run ALTER TABLE %s ENGINE = InnoDB",
			t.getDisplayName(), engine, t.name)
	}
	info := tableInfo{schemaName: cmp.Or(t.spec.Schema, rows[0][0]), name: t.spec.Name, isVisible: t.spec.Schema == "" || t.spec.Schema == rows[0][0]}
	if rows[0][1] != "0" {
		info.schemaName, info.name = strings.ToLower(info.schemaName), strings.ToLower(info.name)
	}
	return info, nil
}

func (m *mySQL) listProgressTables(ctx context.Context, t *Table, schemaName string) (tables []progressTable, err error) {
	for _, name := range slices.Compact([]string{cmp.Or(t.spec.ProgressSchema, schemaName), schemaName, strings.Trim(t.db.address.url.Path, "/")}) {
		table := t.db.Table(Spec{Schema: name, Name: checkpointTable})
		columns, err := m.describe(ctx, table)
		if err != nil {
			return nil, err
		}
		tables = append(tables, progressTable{table, len(columns) > 0, true})
	}
	return tables, nil
}

func mysqlColumn(name, declared string) column {
	c, words, sizes := newColumn(name, declared)
	c.unsigned = strings.Contains(words, "unsigned")
	c.hasMembers = strings.HasPrefix(declared, "enum(") || strings.HasPrefix(declared, "set(")
	switch base, _, _ := strings.Cut(words, " "); base {
	case "char", "varchar":
		c.storage, c.chars = asText, append(sizes, unlimited)[0]
	case "tinytext", "text", "mediumtext", "longtext":
		c.storage, c.bytes = asText, map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1, "longtext": unlimited}[base]
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		c.storage, c.bits = asInt, map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}[base]
		if strings.HasPrefix(declared, "tinyint(1)") {
			c.storage = asBool
		} else if c.bits == 64 && c.unsigned { // The server checks the range.
			c.storage, c.digits, c.scale = asDecimal, 20, 0
		}
	case "bit":
		if c.storage, c.bits, c.unsigned = asInt, append(sizes, 1)[0], true; c.bits == 1 {
			c.storage = asBool
		}
	case "float", "double":
		c.storage, c.bits = asFloat, map[string]int{"float": 32, "double": 64}[base]
		c.limitNumber(sizes)
	case "decimal":
		c.storage = asDecimal
		c.limitNumber(sizes)
	case "date":
		c.storage = asDate
	case "datetime", "timestamp":
		c.storage, c.scale, c.zoned = asTimestamp, append(sizes, 0)[0], base == "timestamp"
	case "time":
		c.scale, c.pattern = append(sizes, 0)[0], timePattern
	case "year":
		c.pattern = yearPattern
	}
	return c
}

// uniqueKeys gives no name for a prefix of a column, whose index would merge different keys.
func (m *mySQL) uniqueKeys(ctx context.Context, t *Table) ([][]string, error) {
	rows, err := m.query(ctx, "SELECT INDEX_NAME, IF(SUB_PART IS NULL, COLUMN_NAME, NULL) FROM information_schema.STATISTICS"+mysqlTableIs+"AND NON_UNIQUE = 0 ORDER BY 1",
		t.spec.Schema, t.spec.Name)
	return groupByFirst(rows), err
}
