package filter

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/sqlpoll"
	"datastash/plugin"
)

type jdbcStreamingOptions struct {
	URL             string                           `opt:"jdbc_connection_string,required" doc:"The database, as for the jdbc input."`
	User            string                           `opt:"jdbc_user" doc:"The user."`
	Password        string                           `opt:"jdbc_password" doc:"The password."`
	Statement       string                           `opt:"statement,required" doc:"The SQL to run for each event. :NAME is a value from parameters."`
	Parameters      plugin.Hash[string, event.Value] `opt:"parameters" doc:"For each named parameter, a field or a text with placeholders."`
	Prepared        bool                             `opt:"use_prepared_statements" doc:"Takes the parameters as question marks, filled from prepared_statement_bind_values."`
	BindValues      []event.Value                    `opt:"prepared_statement_bind_values" doc:"For each question mark, a [field], a text with placeholders, or a constant."`
	Target          *event.Path                      `opt:"target,required" doc:"Field that gets the rows, as an array of hashes."`
	DefaultRow      plugin.Hash[string, event.Value] `opt:"default_hash" doc:"The row to use if the statement returns none, or fails."`
	DefaultTags     []string                         `opt:"tag_on_default_use" default:"_jdbcstreamingdefaultsused" doc:"Tags for an event that got default_hash."`
	FailureTags     []string                         `opt:"tag_on_failure" default:"_jdbcstreamingfailure" doc:"Tags for an event whose statement failed."`
	UseCache        bool                             `opt:"use_cache" default:"true" doc:"Reuse the rows of equal parameters."`
	CacheSize       int                              `opt:"cache_size" default:"500" min:"0" doc:"Most results to cache."`
	CacheExpiration time.Duration                    `opt:"cache_expiration" default:"5" doc:"How long a result is cached."`
	retry.Options
}

func init() {
	plugin.RegisterFilter(plugin.Doc{
		Name:    "jdbc_streaming",
		Summary: "Adds the rows of an SQL query to each event, from Postgres, MySQL, MariaDB or SQLite.",
		Details: "Values reach the database as parameters. Each worker has one connection, and all share the cache. " +
			"A database that is unavailable is retried, and one that refuses the login ends the run, so an outage never becomes default rows.",
		Example: `jdbc_streaming { jdbc_connection_string => "jdbc:postgresql://db/shop" jdbc_user => "reader" ` +
			`statement => "SELECT name FROM customers WHERE id = :id" parameters => { "id" => "customer_id" } target => "customer" }`,
		Ignored: []string{
			"jdbc_driver_class", "jdbc_driver_library", "jdbc_validate_connection", "jdbc_validation_timeout",
			"prepared_statement_name", "prepared_statement_warn_on_constant_usage", "sequel_opts",
		},
	}, newJDBCStreaming)
}

// jdbcStreamingShared is what the workers share.
type jdbcStreamingShared struct {
	failureLog
	cache *expiringCache[event.Value]
}

type jdbcStreamingFilter struct {
	jdbcStreamingOptions
	*jdbcStreamingShared
	lookup      *sqlpoll.Lookup
	parameters  []sqlParameter
	values      map[string]event.Value
	defaultRows event.Value
	cacheKey    []byte
}

type sqlParameter struct {
	name     string
	getValue func(*event.Event) event.Value
}

func newJDBCStreaming(env *plugin.Env, o jdbcStreamingOptions) (plugin.Filter, error) {
	database, err := sqlpoll.ParseURL(o.URL)
	if err != nil {
		return nil, plugin.BadOption("jdbc_connection_string", "%v", err)
	}
	database.Address = database.WithUser(o.User, o.Password)
	f := &jdbcStreamingFilter{jdbcStreamingOptions: o, values: map[string]event.Value{}}
	positional, err := f.compileParameters()
	if err != nil {
		return nil, err
	}
	statement, err := sqlpoll.ParseStatement(database.Dialect, o.Statement, f.values, positional)
	if err == nil {
		f.lookup, err = sqlpoll.NewLookup(database, statement, retry.New(o.Options, env.Log, env.Finite))
	}
	if err != nil {
		return nil, plugin.BadOption("statement", "%v", err)
	}
	defaultRow := new(event.Object)
	for _, pair := range o.DefaultRow {
		defaultRow.Put(event.KeyOf(pair.Key), pair.Value)
	}
	f.defaultRows = event.Array([]event.Value{event.Hash(defaultRow)})
	f.jdbcStreamingShared, _ = plugin.Shared(env, func() (*jdbcStreamingShared, error) {
		shared := &jdbcStreamingShared{failureLog: failureLog{env: env}}
		if o.UseCache {
			shared.cache = newExpiringCache[event.Value](o.CacheSize, o.CacheExpiration)
		}
		return shared, nil
	})
	return f, o.Target.Err()
}

// compileParameters returns the name of each question mark's parameter, if the statement is prepared.
func (f *jdbcStreamingFilter) compileParameters() (positional []string, err error) {
	if !f.Prepared {
		for _, pair := range f.Parameters {
			err = errors.Join(err, f.addParameter(pair.Key, pair.Value, true))
		}
		return nil, err
	}
	positional = make([]string, len(f.BindValues))
	for i, value := range f.BindValues {
		positional[i] = "?" + strconv.Itoa(i)
		isField := strings.HasPrefix(value.String(), "[") && strings.HasSuffix(value.String(), "]")
		err = errors.Join(err, f.addParameter(positional[i], value, isField))
	}
	return positional, err
}

func (f *jdbcStreamingFilter) addParameter(name string, value event.Value, isField bool) (err error) {
	getValue := func(*event.Event) event.Value { return value }
	if text, isText := value.Str(); strings.Contains(text, "%{") {
		var template *event.Template
		template, err = event.ParseTemplate(text)
		getValue = func(e *event.Event) event.Value { return event.String(template.Text(e)) }
	} else if isText && isField {
		path := event.ParsePath(text)
		getValue = func(e *event.Event) event.Value { return e.Get(path) }
	}
	f.values[name] = event.Null()
	f.parameters = append(f.parameters, sqlParameter{name, getValue})
	return err
}

func (f *jdbcStreamingFilter) Traits() plugin.FilterTraits {
	target := []*event.Path{f.Target}
	return plugin.FilterTraits{Effects: true, Ordered: f.lookup.MayWrite(), Handles: target, Replaces: target}
}

func (f *jdbcStreamingFilter) Filter(b *event.Batch) {
	for _, e := range b.Events {
		rows, err := f.queryRows(e)
		if errors.Is(err, sqlpoll.ErrUnavailable) {
			f.failRun(b, err)
			return
		}
		if err != nil {
			f.failEvent(e, f.FailureTags, err)
		}
		if len(rows.Array()) == 0 {
			rows = f.defaultRows
			for _, tag := range f.DefaultTags {
				e.AddTag(tag)
			}
		}
		if err := e.Set(f.Target, b.Clone(rows)); err != nil {
			f.failEvent(e, f.FailureTags, err)
		}
	}
}

func (f *jdbcStreamingFilter) queryRows(e *event.Event) (event.Value, error) {
	f.cacheKey = f.cacheKey[:0]
	for _, parameter := range f.parameters {
		value := parameter.getValue(e)
		f.values[parameter.name] = value
		f.cacheKey = append(value.AppendJSON(f.cacheKey), ',')
	}
	if rows, isCached := f.cache.get(string(f.cacheKey)); isCached {
		return rows, nil
	}
	rows, err := f.lookup.Query(f.env.RunContext(), f.values)
	if err == nil {
		f.cache.put(string(f.cacheKey), rows)
	}
	return rows, err
}

func (f *jdbcStreamingFilter) Close() error { return f.lookup.Close() }
