package output

import (
	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

type sqlOptions struct {
	URL            string        `opt:"url,required" alias:"connection_string,dsn" doc:"The database: postgres://user:password@host/name, mysql://user:password@host/name, or an SQLite file, as sqlite:PATH or a path that ends in .db."`
	Table          string        `opt:"table,required" doc:"The table's name, which is not split at dots. It is created if it is missing."`
	Schema         string        `opt:"schema" doc:"The Postgres schema that holds the table."`
	User           string        `opt:"user" doc:"The user, if the URL has none."`
	Password       string        `opt:"password" doc:"The password, if the URL has none."`
	Fields         []*event.Path `opt:"fields" doc:"The fields to write. By default all are."`
	Key            []string      `opt:"key" alias:"keys" doc:"The columns that identify a row. An event then updates the row with its key, and the last one wins."`
	Audit          bool          `opt:"audit" doc:"Fills ob_transaction_id, ob_file_name, ob_processed_at and ob_modified_date."`
	OnDrift        string        `opt:"on_drift" enum:"add,ignore,fail" default:"add" doc:"Whether a field that the table has no column for gets one, is left out, or stops the run. An event may always lack a field."`
	ProgressSchema string        `opt:"progress_schema" doc:"The Postgres schema or MySQL database for the table _datastash_progress, if this user may not write it beside the table."`
	retry.Options
}

func init() {
	plugin.RegisterOutput(plugin.Doc{
		Name:    "sql",
		Summary: "Writes events as rows of an SQLite, Postgres or MySQL table.",
		Details: `Each field is a column with a normalised name, added when its first value arrives and typed by its values. Text stays text unless it is an ISO 8601 date or timestamp, so convert numbers first. Arrays and hashes are stored as JSON text.

In a table that datastash created, types widen without loss, as from integer to decimal. Any other value that does not fit its column, such as a word among numbers, sets its row aside. Nothing is rounded or cut.

Rows from a file input are written exactly once, kills included, because the file's progress is committed with them. Other inputs deliver at least once; set ` + "`key`" + ` to make a repeat harmless. A broken connection never doubles a row.`,
		Example: `sql { url => "warehouse.db" table => "sales" key => ["id"] }`,
	}, newSQL)
}

type sqlOutput struct {
	*sqldb.Output
	db     *sqldb.DB
	fields []*event.Path
}

func newSQL(env *plugin.Env, o sqlOptions) (plugin.Output, error) {
	address, err := sqldb.ParseAddress(o.URL)
	if err != nil {
		return nil, plugin.BadOption("url", "%v", err)
	}
	if name, err := event.ParseTemplate(o.Table); err != nil || !name.Static() {
		return nil, plugin.BadOption("table", "a table's name cannot come from the event").WithHint("use a condition and an output for each table")
	}
	if o.Schema != "" && address.Dialect == schema.SQLite {
		return nil, plugin.BadOption("schema", "SQLite has no schemas")
	}
	if o.ProgressSchema != "" && address.Dialect == schema.SQLite {
		return nil, plugin.BadOption("progress_schema", "SQLite has no schemas")
	}
	db := sqldb.Open(address.WithUser(o.User, o.Password), retry.New(o.Options, env.Log, env.Finite))
	t := db.Table(sqldb.Spec{Name: o.Table, Schema: o.Schema, Key: o.Key, Audit: o.Audit, OnDrift: sqldb.DriftPolicy(o.OnDrift), ProgressSchema: o.ProgressSchema})
	t.Log = env.Log
	return &sqlOutput{t.Output(), db, o.Fields}, nil
}

func (o *sqlOutput) Close() error { return o.db.Close() }

func (o *sqlOutput) Encoder() plugin.Encoder {
	if o.fields == nil {
		return o.Output.Encoder()
	}
	return &sqlEncoder{o.Output.Encoder(), newFieldSelector(o.fields, (*event.Path).String)} // [geo][lat] fills geo_lat
}

// sqlEncoder encodes the selected fields of each event.
type sqlEncoder struct {
	rows     plugin.Encoder
	selector *fieldSelector
}

func (s *sqlEncoder) Encode(c *plugin.Chunk, e *event.Event) error {
	return s.rows.Encode(c, s.selector.selectFields(e))
}

func (s *sqlEncoder) Seal(c *plugin.Chunk) { s.rows.(plugin.Sealer).Seal(c) }
