package cluster

import (
	"fmt"
	"path/filepath"
	"regexp"

	"datastash/internal/command/importer/transform"
	"datastash/internal/config/logstash"
	"datastash/internal/connector/sqlpoll"
	"datastash/plugin"
)

// fileOptionPattern matches the names of the filters' options that hold paths, their aliases included.
const fileOptionPattern = `(^|_)(path|dir|file)$|^(database|regexes|keystore|truststore|hostsfile|query_template)$|cert|^(ssl|tls|client)_key$`

// checkFilters refuses a job's filter that starts a program, or that names a file outside the
// roots. It builds no filter, since that would read the files.
func (w *Worker) checkFilters(o *transform.Options) (err error) {
	if o.Filter == "" {
		return nil
	}
	config, problems := logstash.Parse(o.GetSyntax(), o.GetFilterFile())
	if config == nil {
		return problems.Err()
	}
	isFileOption := regexp.MustCompile(fileOptionPattern).MatchString
	logstash.Walk(config.Filters, func(filter *logstash.Plugin) {
		if definition := plugin.Lookup(plugin.KindFilter, filter.Name); definition != nil && definition.UsesHost && !w.AllowsPrograms {
			err = fmt.Errorf("the %s filter runs a program or reads the worker's environment, which needs `datastash worker --allow-programs`", filter.Name)
		}
		for _, option := range filter.Options {
			for _, value := range append(option.Value.Items, option.Value) {
				switch {
				case err != nil || !value.Scalar():
				case option.Name == "patterns_files_glob" && filepath.Base(value.Text) != value.Text:
					err = fmt.Errorf("on a worker, patterns_files_glob cannot name a directory, as %q does", value.Text)
				case option.Name == "jdbc_connection_string":
					err = w.checkJDBCURL(value.Text)
				case isFileOption(option.Name):
					_, err = w.resolve(value.Text)
				}
			}
		}
	}, nil)
	return err
}

// checkJDBCURL refuses a JDBC URL whose driver would open a file outside the roots.
func (w *Worker) checkJDBCURL(jdbcURL string) error {
	database, err := sqlpoll.ParseURL(jdbcURL)
	if err != nil {
		return err
	}
	return w.checkDatabaseFiles(database.NativeURL, database.Address)
}
