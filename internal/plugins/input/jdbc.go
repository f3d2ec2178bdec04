package input

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/base/retry"
	"datastash/internal/config/schedule"
	"datastash/internal/connector/sqlpoll"
	"datastash/internal/storage/charset"
	"datastash/plugin"
)

type jdbcOptions struct {
	URL          string `opt:"jdbc_connection_string,required" doc:"The database: jdbc:postgresql://host/name, jdbc:mysql://host/name, jdbc:mariadb://host/name or jdbc:sqlite:PATH."`
	User         string `opt:"jdbc_user" doc:"The user."`
	Password     string `opt:"jdbc_password" doc:"The password."`
	PasswordFile string `opt:"jdbc_password_filepath" doc:"A file that holds the password."`

	Statement     string                           `opt:"statement" doc:"The SQL to run. :sql_last_value is where the last poll ended, and :NAME a value from parameters."`
	StatementFile string                           `opt:"statement_filepath" doc:"A file that holds the statement."`
	Parameters    plugin.Hash[string, event.Value] `opt:"parameters" doc:"The values of the statement's named parameters. An array fills an IN list."`
	Prepared      bool                             `opt:"use_prepared_statements" doc:"Takes the parameters as question marks, filled from prepared_statement_bind_values."`
	BindValues    []event.Value                    `opt:"prepared_statement_bind_values" doc:"A value for each question mark, or \":sql_last_value\"."`
	Schedule      schedule.Schedule                `opt:"schedule" doc:"When to poll, as a cron line with optional seconds and zone. Without it, the statement runs once."`

	Paging     bool   `opt:"jdbc_paging_enabled" doc:"Turns on jdbc_paging_mode."`
	PagingMode string `opt:"jdbc_paging_mode" default:"auto" enum:"auto,explicit" doc:"explicit repeats the statement with :offset and :size until a page is not full. auto streams one result, which needs no pages."`
	PageSize   int64  `opt:"jdbc_page_size" default:"100000" min:"1" doc:"The value of :size."`

	ByColumn   bool   `opt:"use_column_value" doc:"Makes :sql_last_value the highest delivered value of tracking_column, instead of the time at which the last poll began."`
	Column     string `opt:"tracking_column" doc:"The column of the result to track."`
	ColumnType string `opt:"tracking_column_type" default:"numeric" enum:"numeric,timestamp" doc:"Whether :sql_last_value starts at 0 or in 1970."`
	File       string `opt:"last_run_metadata_path" doc:"A file that holds :sql_last_value as Logstash writes it. Edit or delete it between runs to read rows again."`
	Record     bool   `opt:"record_last_run" default:"true" doc:"Whether :sql_last_value is kept for the next run."`
	Clean      bool   `opt:"clean_run" doc:"Starts from the beginning, whatever was kept."`

	Lowercase bool                        `opt:"lowercase_column_names" default:"true" doc:"Whether field names are the columns' in lower case."`
	Target    *event.Path                 `opt:"target" doc:"Field to put the columns under, instead of the top level."`
	Zone      string                      `opt:"jdbc_default_timezone" doc:"The zone of times that have no offset; by default the URL's serverTimezone, or else plugin_timezone. Append [dst_enabled_on_overlap:false] to read a repeated hour as the later one."`
	Machine   string                      `opt:"plugin_timezone" default:"utc" enum:"utc,local" doc:"Whether such times are otherwise in UTC or in this machine's zone."`
	Charset   string                      `opt:"charset" doc:"The charset of binary columns, and of text that is not valid UTF-8."`
	Charsets  plugin.Hash[string, string] `opt:"columns_charset" doc:"The same for single columns."`
	retry.Options
}

func init() {
	plugin.RegisterInput(plugin.Doc{
		Name:    "jdbc",
		Summary: "Reads the rows of an SQL statement from Postgres, MySQL, MariaDB or SQLite, once or on a schedule.",
		Details: `Each row is an event with a field for each column. The drivers are built in, so no jar is loaded.

:sql_last_value is saved only after its rows are delivered, apart for each input. A row that arrives later with the same value is still read. If the statement ends in ORDER BY the tracking column, a run that is killed resumes where it was; otherwise it repeats that poll. A broken connection is replaced, and repeats no row that is unchanged.

With --once the statement runs once, at once.`,
		Example: `jdbc { jdbc_connection_string => "jdbc:postgresql://db/shop" jdbc_user => "reader" schedule => "* * * * *" ` +
			`statement => "SELECT * FROM orders WHERE id > :sql_last_value ORDER BY id" use_column_value => true tracking_column => "id" }`,
		Ignored: []string{
			"codec", "connection_retry_attempts", "connection_retry_attempts_wait_time", "jdbc_driver_class", "jdbc_driver_library",
			"jdbc_fetch_size", "jdbc_pool_timeout", "jdbc_validate_connection", "jdbc_validation_timeout",
			"prepared_statement_name", "sequel_opts", "sql_log_level", "statement_retry_attempts", "statement_retry_attempts_wait_time",
		},
	}, newJDBC)
}

func newJDBC(env *plugin.Env, o jdbcOptions) (plugin.Input, error) {
	c := sqlpoll.Config{
		Schedule: o.Schedule, ByTime: o.ColumnType == "timestamp", Lowercase: o.Lowercase, Target: o.Target,
		File: o.File, Clean: o.Clean, Forget: !o.Record || o.File == "/dev/null" || strings.EqualFold(o.File, "nul"),
	}
	if env.Once {
		c.Schedule = schedule.Schedule{}
	}
	if err := o.database(&c); err != nil {
		return nil, err
	}
	problems := []error{o.statement(&c), o.zone(&c), o.charsets(&c)}
	if o.ByColumn {
		if c.Column = o.Column; c.Column == "" {
			problems = append(problems, plugin.BadOption("use_column_value", "use_column_value needs a tracking_column"))
		}
	}
	return sqlpoll.New(env, c, o.Options), errors.Join(problems...)
}

func (o jdbcOptions) database(c *sqlpoll.Config) (err error) {
	if c.Database, err = sqlpoll.ParseURL(o.URL); err != nil {
		return plugin.BadOption("jdbc_connection_string", "%v", err)
	}
	password, err := jdbcTextOrFile(o.Password, o.PasswordFile, "jdbc_password")
	c.Address = c.WithUser(o.User, password)
	return err
}

// jdbcTextOrFile returns an option that may instead be given as OPTION_filepath.
func jdbcTextOrFile(text, path, option string) (string, error) {
	if path == "" {
		return text, nil
	} else if text != "" {
		return "", plugin.BadOption(option, "give either %s or %[1]s_filepath", option)
	}
	text, err := charset.ReadFile(path)
	if err != nil {
		return "", plugin.BadOption(option+"_filepath", "%v", err)
	}
	return strings.TrimSpace(text), nil
}

func (o jdbcOptions) statement(c *sqlpoll.Config) error {
	text, err := jdbcTextOrFile(o.Statement, o.StatementFile, "statement")
	if err != nil {
		return err
	}
	c.Parameters = map[string]event.Value{}
	for _, pair := range o.Parameters {
		c.Parameters[pair.Key] = pair.Value
	}
	c.Parameters[sqlpoll.LastValue] = event.Null()
	var positional []string
	if o.Prepared {
		positional = make([]string, len(o.BindValues))
		for i, v := range o.BindValues {
			if positional[i] = sqlpoll.LastValue; v.String() != ":"+sqlpoll.LastValue {
				positional[i] = "?" + strconv.Itoa(i)
				c.Parameters[positional[i]] = v
			}
		}
	} else if o.Paging && o.PagingMode == "explicit" {
		if !strings.Contains(text, ":offset") {
			return plugin.BadOption("jdbc_paging_mode", "explicit paging needs :offset in the statement").WithHint("end it with LIMIT :size OFFSET :offset")
		}
		c.PageSize, c.Parameters["offset"], c.Parameters["size"] = o.PageSize, event.Null(), event.Null()
	}
	option := "statement"
	if o.StatementFile != "" {
		option += "_filepath"
	} else if text == "" {
		return plugin.BadOption(option, "jdbc needs a statement or a statement_filepath")
	}
	if c.Statement, err = sqlpoll.ParseStatement(c.Dialect, text, c.Parameters, positional); err != nil {
		return plugin.BadOption(option, "%v", err)
	}
	return nil
}

func (o jdbcOptions) zone(c *sqlpoll.Config) (err error) {
	name, later := strings.CutSuffix(cmp.Or(o.Zone, c.Database.Zone), "[dst_enabled_on_overlap:false]")
	c.Zone = sqlpoll.Zone{Location: time.UTC, Later: later}
	if name == "" {
		if o.Machine == "local" {
			c.Zone.Location = time.Local
		}
		return nil
	}
	if c.Zone.Location, err = datetime.Zone(strings.TrimSuffix(name, "[dst_enabled_on_overlap:true]")); err == nil {
		return nil
	} else if o.Zone == "" {
		return plugin.BadOption("jdbc_connection_string", "%v", err).WithHint("name the zone in jdbc_default_timezone")
	}
	return plugin.BadOption("jdbc_default_timezone", "%v", err)
}

func (o jdbcOptions) charsets(c *sqlpoll.Config) (err error) {
	var others encoding.Encoding
	if o.Charset != "" {
		if others, err = charset.Lookup(o.Charset); err != nil {
			return plugin.BadOption("charset", "%v", err)
		}
	}
	named := map[string]encoding.Encoding{}
	for _, pair := range o.Charsets {
		if named[strings.ToLower(pair.Key)], err = charset.Lookup(pair.Value); err != nil {
			return plugin.BadOption("columns_charset", "%v", err)
		}
	}
	c.Charset = func(column string) encoding.Encoding { return cmp.Or(named[strings.ToLower(column)], others) }
	return nil
}
