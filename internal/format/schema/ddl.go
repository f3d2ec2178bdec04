package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Dialect is a database's SQL.
type Dialect string

// The dialects.
const (
	Postgres  Dialect = "postgres"
	Redshift  Dialect = "redshift"
	MySQL     Dialect = "mysql"
	SQLite    Dialect = "sqlite"
	BigQuery  Dialect = "bigquery"
	Snowflake Dialect = "snowflake"
)

// ParseDialect reads a dialect's name, in any letter case.
func ParseDialect(name string) (Dialect, error) {
	switch d := Dialect(strings.ToLower(name)); d {
	case Postgres, Redshift, MySQL, SQLite, BigQuery, Snowflake:
		return d, nil
	case "postgresql":
		return Postgres, nil
	case "mariadb":
		return MySQL, nil
	case "sqlite3":
		return SQLite, nil
	}
	return "", fmt.Errorf("%q is not a known database; choose postgres, redshift, mysql, sqlite, bigquery or snowflake", name)
}

// Quote writes a name so that it is only ever a name.
func (d Dialect) Quote(name string) string {
	switch d {
	case MySQL:
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	case BigQuery:
		return "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`", "\n", `\n`).Replace(name) + "`"
	case Snowflake:
		// Snowflake finds a quoted name without quotes only if it is in upper case.
		name = strings.ToUpper(name)
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// QuoteAll quotes names and puts commas between them.
func (d Dialect) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// CreateTable returns the statement that creates a table, with a primary key
// if key names any columns. Other columns take nulls, as later rows may need.
func (d Dialect) CreateTable(table string, columns []Column, key ...string) string {
	var lines []string
	for _, c := range columns {
		if slices.Contains(key, c.Name) {
			lines = append(lines, d.Quote(c.Name)+" "+d.KeyTypeName(c.Type, len(key))+" NOT NULL")
		} else {
			lines = append(lines, d.Quote(c.Name)+" "+d.TypeName(c.Type))
		}
	}
	if len(key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+d.QuoteAll(key)+")")
		if d == BigQuery {
			lines[len(lines)-1] += " NOT ENFORCED"
		}
	}
	return "CREATE TABLE " + d.Quote(table) + " (\n  " + strings.Join(lines, ",\n  ") + "\n);\n"
}

// KeyTypeName is TypeName for one of the n columns of a key.
func (d Dialect) KeyTypeName(t Type, n int) string {
	t.Nested = false // MySQL cannot index JSON
	name := d.TypeName(t)
	if d == MySQL && strings.HasSuffix(name, "TEXT") {
		// An index holds 3,072 bytes, and the default collation takes a for A.
		return fmt.Sprintf("VARCHAR(%d) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", 760/n)
	}
	return name
}

// TypeName returns the column type that holds every value of t unchanged,
// which is text if the database has no other.
func (d Dialect) TypeName(t Type) string {
	switch t.Kind {
	case Boolean:
		return d.pick(names{other: "BOOLEAN", bigQuery: "BOOL"})
	case Integer:
		return d.pick(names{other: "BIGINT", sqlite: "INTEGER", bigQuery: "INT64"})
	case Decimal:
		if name := d.decimalName(t); name != "" {
			return name
		}
	case Date:
		return "DATE"
	case Timestamp:
		switch {
		case t.Scale > 6 && d != SQLite && d != Snowflake:
		case t.Zoned:
			return d.pick(names{other: "TIMESTAMPTZ", sqlite: "TIMESTAMP", mySQL: "DATETIME(6)", bigQuery: "TIMESTAMP", snowflake: "TIMESTAMP_TZ"})
		default:
			return d.pick(names{other: "TIMESTAMP", mySQL: "DATETIME(6)", bigQuery: "DATETIME", snowflake: "TIMESTAMP_NTZ"})
		}
	}
	switch {
	case t.Nested && d == Postgres:
		return "JSONB"
	case t.Nested && d == MySQL:
		return "JSON"
	case d == Redshift:
		return fmt.Sprintf("VARCHAR(%d)", min(roomFor(t.Length), 1<<16-1))
	case d == MySQL && t.Length >= 1<<16:
		return "LONGTEXT"
	}
	return d.pick(names{other: "TEXT", bigQuery: "STRING", snowflake: "VARCHAR"})
}

func (d Dialect) decimalName(t Type) string {
	measured := t.Digits+t.Scale > 0
	switch {
	case d == Postgres:
		return "NUMERIC"
	case d == BigQuery && t.Digits <= 29 && t.Scale <= 9:
		return "NUMERIC"
	case d == BigQuery && t.Digits <= MaxDigits && t.Scale <= MaxDigits:
		return "BIGNUMERIC"
	case d == MySQL && measured && t.Digits <= 35 && t.Scale <= 30:
		return fmt.Sprintf("DECIMAL(%d,%d)", max(t.Digits, 19)+t.Scale, t.Scale) // room for any integer
	case (d == Redshift || d == Snowflake) && measured && t.Digits+t.Scale <= MaxDigits && t.Scale < MaxDigits:
		return fmt.Sprintf("DECIMAL(%d,%d)", MaxDigits, t.Scale)
	case t.Precise:
		return ""
	}
	return d.pick(names{other: "DOUBLE PRECISION", sqlite: "REAL", mySQL: "DOUBLE", bigQuery: "FLOAT64"})
}

// names is a type's name in each dialect that has one of its own.
type names struct{ other, mySQL, sqlite, bigQuery, snowflake string }

func (d Dialect) pick(n names) string {
	if name := map[Dialect]string{MySQL: n.mySQL, SQLite: n.sqlite, BigQuery: n.bigQuery, Snowflake: n.snowflake}[d]; name != "" {
		return name
	}
	return n.other
}
