package sqlpoll

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
)

// Database is what a JDBC URL says.
type Database struct {
	sqldb.Address
	// NativeURL is the text that Address was parsed from, if it has no Path. It may hold a password.
	NativeURL string
	// Zone names that of times without an offset, if the URL gives one.
	Zone string
	// ZeroIsNull asks for null in place of MySQL's date 0000-00-00.
	ZeroIsNull bool
}

// ParseURL reads a JDBC URL, or any address of package sqldb. Its errors never
// quote a secret.
func ParseURL(text string) (d Database, err error) {
	rest, isJDBC := strings.CutPrefix(strings.TrimSpace(text), "jdbc:")
	if !isJDBC {
		d.NativeURL = rest
		d.Address, err = sqldb.ParseAddress(rest)
		return d, err
	}
	rest, query, _ := strings.Cut(rest, "?")
	scheme, rest, _ := strings.Cut(rest, ":")
	given := properties{}
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		if plain, err := url.QueryUnescape(value); err == nil {
			value = plain
		}
		given[strings.ToLower(strings.TrimPrefix(key, "amp;"))] = value
	}
	var options url.Values
	switch scheme {
	case "sqlite":
		d.Address = sqldb.Address{Dialect: schema.SQLite, Path: strings.TrimPrefix(rest, "file:")}
		if d.Path == "" || d.Path == ":memory:" {
			err = errors.New("jdbc:sqlite: must be followed by a file's path")
		}
		return d, err
	case "postgresql":
		if !strings.HasPrefix(rest, "//") {
			rest = "//localhost/" + strings.TrimPrefix(rest, "/")
		}
		options, err = given.forPostgres()
	case "mysql", "mariadb":
		if host, _, _ := strings.Cut(strings.TrimPrefix(rest, "//"), "/"); !strings.HasPrefix(rest, "//") || strings.ContainsAny(host, ",(") {
			return d, errors.New("the URL must name one server, as in jdbc:mysql://host:3306/name")
		}
		if strings.Count(strings.TrimSuffix(rest, "/"), "/") == 2 {
			rest = strings.TrimSuffix(rest, "/") + "/information_schema" // open to every user
		}
		if zone := cmp.Or(given["connectiontimezone"], given["servertimezone"]); zone != "LOCAL" && zone != "SERVER" {
			// Java writes an offset as GMT+8, whose + the URL may have made a space.
			zone = regexp.MustCompile(`^(?:GMT|UTC)([+-])(\d)(:|$)`).ReplaceAllString(strings.ReplaceAll(zone, " ", "+"), "${1}0$2$3")
			d.Zone = regexp.MustCompile(`^(?:GMT|UTC)([+-])`).ReplaceAllString(zone, "$1")
		}
		d.ZeroIsNull = strings.HasSuffix(strings.ToLower(given["zerodatetimebehavior"]), "null")
		scheme = "mysql"
		options, err = given.forMySQL()
	default:
		return d, errors.New("only jdbc:postgresql:, jdbc:mysql:, jdbc:mariadb: and jdbc:sqlite: are built in, and no driver can be loaded")
	}
	if err == nil {
		d.NativeURL = scheme + ":" + rest + "?" + options.Encode()
		d.Address, err = sqldb.ParseAddress(d.NativeURL)
	}
	d.Address = d.WithUser(given["user"], given["password"])
	return d, err
}

// properties are a URL's, with their names in lower case. Those that are not
// looked at tune a Java driver.
type properties map[string]string

func (p properties) is(name string) bool {
	value, ok := p[name]
	return ok && (value == "" || value == "1" || strings.EqualFold(value, "true") || strings.EqualFold(value, "yes"))
}

func (p properties) isNot(name string) bool { return p[name] != "" && !p.is(name) }

func (p properties) refuse(advice string, names ...string) error {
	for _, name := range names {
		if p[strings.ToLower(name)] != "" {
			return fmt.Errorf("%s cannot be honoured; %s", name, advice)
		}
	}
	return nil
}

func (p properties) forPostgres() (url.Values, error) {
	options := url.Values{}
	if strings.HasSuffix(p["sslfactory"], "NonValidatingFactory") && p.is("ssl") {
		options.Set("sslmode", "require")
	} else if p.is("ssl") {
		options.Set("sslmode", "verify-full")
	}
	for java, name := range map[string]string{
		"sslmode": "sslmode", "sslrootcert": "sslrootcert", "sslcert": "sslcert", "sslkey": "sslkey", "sslpassword": "sslpassword",
		"currentschema": "search_path", "options": "options", "applicationname": "application_name", "connecttimeout": "connect_timeout",
	} {
		if p[java] != "" {
			options.Set(name, p[java])
		}
	}
	roles := map[string]string{"primary": "primary", "master": "primary", "secondary": "standby", "slave": "standby", "preferSecondary": "prefer-standby"}
	if role := roles[p["targetservertype"]]; role != "" {
		options.Set("target_session_attrs", role)
	}
	return options, p.refuse("connect by host and port", "socketFactory")
}

func (p properties) forMySQL() (url.Values, error) {
	options := url.Values{"tinyInt1IsBool": {fmt.Sprint(!p.isNot("tinyint1isbit"))}}
	switch mode := strings.ToLower(p["sslmode"]); {
	case strings.HasPrefix(mode, "verify") || mode == "" && p.is("verifyservercertificate") && !p.isNot("usessl"):
		options.Set("tls", "true")
	case mode == "required" || mode == "trust" || mode == "" && (p.is("usessl") || p.is("requiressl")):
		options.Set("tls", "skip-verify")
	case strings.HasPrefix(mode, "disable") || mode == "" && p.isNot("usessl"):
		options.Set("tls", "false")
	case mode != "" && mode != "preferred":
		return nil, errors.New("sslMode must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	if p["localsocket"] != "" {
		options.Set("socket", p["localsocket"])
	}
	if name, value, ok := strings.Cut(p["sessionvariables"], "="); ok {
		options.Set(name, value) // The driver puts it after SET as it is, so the value may go on to others.
	}
	return options, errors.Join(p.refuse("connect by host and port", "socketFactory"),
		p.refuse("point SSL_CERT_FILE at the certificate in PEM form", "trustCertificateKeyStoreUrl", "trustStore", "serverSslCert"),
		p.refuse("sign in with a password", "clientCertificateKeyStoreUrl", "keyStore"))
}
