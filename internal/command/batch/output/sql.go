package output

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/command/batch/config"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/plugin"
	"datastash/plugin/role"
)

type tableOptions struct {
	Table string   `opt:"table,required" doc:"The table's name."`
	Mode  string   `opt:"mode,required" enum:"insert,upsert" doc:"Write insert to add every row, or upsert to replace the row with the same keys."`
	Keys  []string `opt:"keys" doc:"The columns that identify a row. A row with a NULL in one is dropped."`
}

type postgresOptions struct {
	config.Server
	tableOptions
	Schema string `opt:"schema" default:"public" doc:"The schema that holds the table."`
}

type mysqlOptions struct {
	config.Server
	tableOptions
}

type sqliteOptions struct {
	Path string `opt:"path,required" doc:"The database's file."`
	tableOptions
}

func init() {
	role.RegisterOutput(plugin.Doc{Name: "postgres", Summary: "Writes to a Postgres table, which must exist."},
		func(_ *plugin.Env, o postgresOptions) (role.Output, error) {
			address, err := o.Address("postgres")
			return o.open(address, err, sqldb.Spec{Schema: o.Schema, Fixed: true})
		})
	role.RegisterOutput(plugin.Doc{Name: "mysql", Summary: "Writes to a MySQL or MariaDB table, which is created if it is missing."},
		func(_ *plugin.Env, o mysqlOptions) (role.Output, error) {
			address, err := o.Address("mysql")
			return o.open(address, err, sqldb.Spec{})
		})
	role.RegisterOutput(plugin.Doc{Name: "sqlite", Summary: "Writes to an SQLite table, which is created if it is missing."},
		func(_ *plugin.Env, o sqliteOptions) (role.Output, error) {
			address, err := sqldb.ParseAddress("sqlite://" + o.Path)
			return o.open(address, err, sqldb.Spec{})
		})
}

func (o tableOptions) open(address sqldb.Address, err error, spec sqldb.Spec) (role.Output, error) {
	if err != nil {
		return nil, err
	}
	if spec.Name = o.Table; o.Mode == "upsert" {
		if spec.Key = o.Keys; len(o.Keys) == 0 {
			return nil, plugin.BadOption("mode", "an upsert needs keys").WithHint("add keys: [id]")
		}
	}
	return &sqlTable{db: sqldb.Open(address, nil), spec: spec, keys: o.Keys}, nil
}

type sqlTable struct {
	db   *sqldb.DB
	spec sqldb.Spec
	keys []string
}

func (s *sqlTable) Close() error { return s.db.Close() }

func (s *sqlTable) Write(ctx context.Context, t *role.Table) error {
	names, spec := t.Columns[:len(t.Rows[0])], s.spec
	var keys []int
	for _, key := range s.keys {
		if keys = append(keys, slices.Index(names, key)); !slices.Contains(names, key) {
			return fmt.Errorf("the key %q is not among the selector's columns, %s", key, strings.Join(names, ", "))
		}
	}
	var types map[string]string
	if spec.Fixed {
		for _, name := range names { // so that a missing one stops the run
			spec.Columns = append(spec.Columns, schema.Column{Name: name})
		}
		var err error
		if types, err = s.postgresTypes(ctx); err != nil {
			return err
		}
	}
	batch := s.db.Table(spec).NewBatch()
	var fields []event.Field
	var added []int
	for i, row := range t.Rows {
		if slices.ContainsFunc(keys, func(key int) bool { return row[key].IsNull() }) {
			t.Dropped++
			continue
		}
		fields = t.Fields(fields, i)
		for j := range fields {
			fields[j].Value = asPostgresCasts(fields[j].Value, types[names[j]])
		}
		batch.Add(fields)
		added = append(added, i)
	}
	if err := s.db.Commit(ctx, batch); err != nil {
		return err
	}
	for _, r := range batch.Rejections {
		t.Refuse(added[r.Row], r.Reason)
	}
	return nil
}

func (s *sqlTable) postgresTypes(ctx context.Context) (map[string]string, error) {
	rows, err := s.db.Query(ctx, "SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = $1 AND table_name = $2",
		s.spec.Schema, s.spec.Name)
	types := map[string]string{}
	for _, row := range rows {
		types[row[0]] = row[1]
	}
	return types, err
}

// asPostgresCasts follows the server in two things that Batchout's jobs rely on.
// A float has 15 digits as a numeric, so a sum such as 0.30000000000000004
// fits; and a column without a zone gets a time's own wall clock.
func asPostgresCasts(v event.Value, columnType string) event.Value {
	const wall, offset = len("2006-01-02T15:04:05"), len("+01:00")
	switch text, _ := v.Str(); {
	case v.Kind() == event.KindFloat && columnType == "numeric" && v.Float() < 1e15 && v.Float() > -1e15:
		f, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'e', 14, 64), 64)
		return event.Float(f)
	case len(text) >= wall+offset && columnType == "timestamp without time zone" && strings.ContainsAny(text[len(text)-offset:][:1], "+-"):
		return event.String(text[:len(text)-offset])
	}
	return v
}
