package sqldb

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"datastash/internal/format/schema"
)

// Address says where a database is. It prints without its secrets.
type Address struct {
	Dialect schema.Dialect
	// Path is that of an SQLite file.
	Path string
	url  *url.URL
	// reading is set by OpenReader. isProbe ends connect after the handshake.
	reading, isProbe bool
	// LockTimeout, if set, limits a writer's wait for a server's lock, after which Commit is
	// ErrLocked. MySQL rounds it up to seconds.
	LockTimeout time.Duration
}

// IsAddress reports whether text is meant as a database: a URL that starts with
// postgres, mysql or sqlite, or a file that ends in .db, .sqlite or .sqlite3.
func IsAddress(text string) bool { return dialectOf(text) != "" }

func dialectOf(text string) schema.Dialect {
	scheme, _, _ := strings.Cut(text, ":")
	d, _ := schema.ParseDialect(scheme)
	switch ext := strings.ToLower(filepath.Ext(text)); {
	case scheme != text && (d == schema.Postgres || d == schema.MySQL || d == schema.SQLite):
		return d
	case !strings.Contains(text, "://") && (ext == ".db" || ext == ".sqlite" || ext == ".sqlite3"):
		return schema.SQLite
	}
	return ""
}

// ParseAddress reads what IsAddress accepts. Its errors never quote the text.
func ParseAddress(text string) (Address, error) {
	a := Address{Dialect: dialectOf(text)}
	switch a.Dialect {
	case "":
		return a, errors.New("the database must be given as postgres://user:password@host/name, mysql://user:password@host/name, sqlite:PATH, or a file that ends in .db")
	case schema.SQLite:
		a.Path = text
		if scheme, path, ok := strings.Cut(text, ":"); ok && strings.HasPrefix(strings.ToLower(scheme), "sqlite") {
			a.Path = strings.TrimPrefix(path, "//")
		}
		if a.Path == "" {
			return a, errors.New("sqlite: must be followed by a file's path")
		}
		return a, nil
	}
	var err error
	// A / ? or # in a password would push the rest of it into what gets printed.
	if a.url, err = url.Parse(text); err != nil || a.url.Opaque != "" || strings.Contains(a.url.EscapedPath()+a.url.Fragment, "@") ||
		a.url.Path == "" && strings.Contains(a.url.RawQuery, "@") {
		return a, errors.New("the database's URL is malformed; in a password, write / as %2F, # as %23, ? as %3F and % as %25")
	}
	if a.Dialect == schema.MySQL && strings.Trim(a.url.Path, "/") == "" {
		return a, errors.New("the URL names no database; write it as mysql://user:password@host/name")
	}
	return a, nil
}

// WithUser returns the address with a user and a password, where they are not empty.
func (a Address) WithUser(user, password string) Address {
	if a.url == nil || user+password == "" {
		return a
	}
	u := *a.url
	old, _ := u.User.Password()
	u.User = url.UserPassword(cmp.Or(user, u.User.Username()), cmp.Or(password, old))
	a.url = &u
	return a
}

// String leaves out the user, the password and the options.
func (a Address) String() string {
	if a.url == nil {
		return a.Path
	}
	return a.url.Scheme + "://" + a.url.Host + a.url.Path
}
