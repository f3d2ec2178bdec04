package config

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"datastash/internal/connector/sqldb"
	"datastash/plugin"
)

// Server is Batchout's five connection options.
type Server struct {
	Host     string                      `opt:"host,required" doc:"The server's name or address."`
	Port     int                         `opt:"port,required" min:"1" max:"65535" doc:"The server's port."`
	Name     string                      `opt:"dbname,required" doc:"The database."`
	User     string                      `opt:"user,required" doc:"The user."`
	Password string                      `opt:"password,required" doc:"The password. from_env keeps it out of the config."`
	Options  plugin.Hash[string, string] `opt:"options" doc:"What a connection URL would have after its ?, such as sslmode."`
}

// Address takes the scheme of the server's URL.
func (s Server) Address(scheme string) (sqldb.Address, error) {
	query := url.Values{}
	if scheme == "postgres" {
		query.Set("timezone", "UTC")
	}
	for _, o := range s.Options {
		query.Set(o.Key, o.Value)
	}
	if scheme == "postgres" {
		query.Set("standard_conforming_strings", "on") // quoting depends on it
	}
	u := url.URL{Scheme: scheme, Host: net.JoinHostPort(s.Host, strconv.Itoa(s.Port)), Path: "/" + s.Name, RawQuery: query.Encode()}
	address, err := sqldb.ParseAddress(u.String())
	if err != nil || strings.ContainsAny(s.Host, "/@") {
		return address, plugin.BadOption("host", "host must be a name or an address, with nothing around it")
	}
	return address.WithUser(s.User, s.Password), nil
}
