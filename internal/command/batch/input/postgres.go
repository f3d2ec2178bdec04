package input

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/command/batch/config"
	"datastash/internal/connector/sqldb"
	"datastash/internal/transform/pycompat"
	"datastash/plugin"
	"datastash/plugin/role"
)

type postgresOptions struct {
	config.Server
	SQL   pycompat.Template `opt:"sql,required" doc:"One statement. It may hold the placeholders of params."`
	Limit int               `opt:"limit" min:"1" doc:"Most rows to take from one result. Without it, all are read."`
	declared
}

func init() {
	role.RegisterInput(plugin.Doc{Name: "postgres", Summary: "Gives each row of a query as a JSON object."}, newPostgres)
}

type postgresInput struct {
	postgresOptions
	address sqldb.Address
	places  []sqlPlace
	source  string
	log     *slog.Logger

	mu   sync.Mutex
	idle []*sqldb.DB
}

func newPostgres(env *plugin.Env, o postgresOptions) (_ role.Input, err error) {
	in := &postgresInput{postgresOptions: o, source: "inputs." + env.ID, log: env.Log}
	if in.places, err = sqlPlaces(o.SQL.Text); err != nil {
		return nil, plugin.BadOption("sql", "%v", err)
	}
	in.address, err = o.Address("postgres")
	return in, errors.Join(err, o.check("sql", o.SQL))
}

func (in *postgresInput) Read(ctx context.Context, params role.Params, emit func(role.Payload) error) error {
	values, ok := in.values(params)
	if !ok {
		return nil
	}
	var refusal error
	statement, err := in.SQL.Fill(values, func(field int, text string) string {
		quoted, err := in.places[field].quote(text)
		refusal = errors.Join(refusal, err)
		return quoted
	})
	if err != nil {
		return err
	} else if refusal != nil {
		return emit(role.Payload{Source: in.source, Data: in.describe(params), Err: refusal})
	}
	db, result := in.connection(), jsonRows{limit: in.Limit}
	err = db.Read(ctx, statement, nil, &result)
	in.release(db)
	if err == nil && result.count > len(result.rows) {
		in.log.Warn(fmt.Sprintf("%s: the query gave %d rows, and only the first %d were read; raise limit to read them all", in.source, result.count, in.Limit))
	}
	for i := 0; i < len(result.rows) && err == nil; i++ {
		err = emit(role.Payload{Data: result.rows[i], Source: in.source, Line: int64(i + 1)})
	}
	return err
}

// connection gives each of a reader's threads its own.
func (in *postgresInput) connection() (db *sqldb.DB) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.idle) == 0 {
		return sqldb.OpenReader(in.address, nil)
	}
	db, in.idle = in.idle[0], in.idle[1:]
	return db
}

func (in *postgresInput) release(db *sqldb.DB) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.idle = append(in.idle, db)
}

func (in *postgresInput) Close() (err error) {
	for _, db := range in.idle {
		err = errors.Join(err, db.Close())
	}
	return err
}

// jsonRows keeps the rows until the result is whole, since after a broken
// connection they all come again.
type jsonRows struct {
	limit, count int
	columns      []string
	rows         []string
	text         mem.Arena
}

func (r *jsonRows) Start(columns []string) error {
	r.columns, r.rows, r.count = columns, nil, 0
	return nil
}

func (r *jsonRows) Row(row []sqldb.Datum) error {
	r.count++
	if r.limit > 0 && r.count > r.limit {
		return nil
	}
	dst := append(r.text.Buffer(256), '{')
	for i, d := range row {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendDatum(append(event.AppendJSONString(dst, r.columns[i]), ':'), d)
	}
	r.rows = append(r.rows, r.text.Keep(append(dst, '}')))
	return nil
}

// The OIDs of the types that Python treats apart.
const oidJSON, oidFloat4, oidFloat8, oidTime, oidNumeric, oidJSONB = 114, 700, 701, 1083, 1700, 3802

// appendDatum writes a value as Python would print it.
func appendDatum(dst []byte, d sqldb.Datum) []byte {
	switch text := mem.String(d.Text); {
	case d.ValueType == sqldb.TypeNull:
	case d.ValueType == sqldb.TypeBytes:
		return append(hex.AppendEncode(append(dst, `"\\x`...), d.Text), '"')
	case d.OID == oidJSON, d.OID == oidJSONB:
		return append(dst, text...)
	case d.OID == oidNumeric:
		d.ValueType = sqldb.TypeText
	case d.ValueType == sqldb.TypeTime, d.OID == oidTime:
		return event.AppendJSONString(dst, pythonTime(text))
	case (d.OID == oidFloat4 || d.OID == oidFloat8) && strings.Trim(text, "-0123456789") == "":
		return append(append(dst, text...), ".0"...)
	}
	return d.AppendJSON(dst)
}

// pythonTime gives a fraction six digits, and an offset its minutes.
func pythonTime(text string) string {
	if before, after, found := strings.Cut(text, "."); found {
		rest := strings.TrimLeft(after, "0123456789")
		text = before + "." + (after[:len(after)-len(rest)] + "000000")[:6] + rest
	}
	if strings.Contains(text, ":") && strings.LastIndexAny(text, "+-") == len(text)-len("+01") {
		return text + ":00"
	}
	return text
}
