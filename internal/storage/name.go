package storage

import (
	"context"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"datastash/internal/base/diag"
)

// Stdin is the name that stands for standard input.
const Stdin = "-"

// IsURL reports whether name is an http or https URL.
func IsURL(name string) bool {
	scheme, _, found := strings.Cut(name, "://")
	return found && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// IsLocal reports whether location is a path, and neither Stdin nor a URL of a registered FS.
func IsLocal(location string) bool { return location != Stdin && selectFS(location) == localFS{} }

// DisplayName is name as it may be shown or stored. A URL loses its user,
// password, query and anything in its path that looks like a token.
func DisplayName(name string) string {
	if name == Stdin {
		return "stdin"
	}
	if !strings.Contains(name, "://") {
		return name
	}
	if archive, member, isMember := SplitMember(name); isMember {
		return DisplayName(archive) + memberSeparator + member
	}
	if IsRemotePath(name) {
		remote, err := ParseRemotePath(name)
		if err != nil {
			return "the URL"
		}
		return remote.Scheme + "://" + remote.Host + "/" + remote.Path
	}
	u, err := url.Parse(name)
	if err != nil {
		return "the URL"
	}
	return DisplayURL(u)
}

// DisplayURL is DisplayName for a URL that has been parsed.
func DisplayURL(u *url.URL) string { return diag.Redact(u.Scheme + "://" + u.Host + u.EscapedPath()) }

// Base is the last element of a path or of a URL's path.
func Base(name string) string {
	if !strings.Contains(name, "://") {
		return filepath.Base(DisplayName(name))
	}
	if _, _, isMember := SplitMember(name); isMember || IsRemotePath(name) {
		return path.Base(DisplayName(name))
	}
	u, err := url.Parse(name)
	if err != nil {
		return ""
	}
	return path.Base(u.Host + u.Path)
}

// TrimCompressionExt is Base without a compression extension: "sales.csv" for
// "exports/sales.csv.gz".
func TrimCompressionExt(name string) string {
	base := Base(name)
	if Compressed(name) {
		return strings.TrimSuffix(base, path.Ext(base))
	}
	return base
}

// getExtension returns the lowercase extension before any compression extension.
func getExtension(name string) string { return strings.ToLower(path.Ext(TrimCompressionExt(name))) }

// Expand replaces each glob among names by its files, in sorted order. A name
// that exists is never a glob, and a file that is named twice comes once.
func Expand(names []string) ([]string, error) {
	e := &expander{isSeen: map[string]bool{}}
	for _, name := range names {
		matches, err := globLocations(context.Background(), name)
		if err != nil {
			return nil, err
		}
		for _, match := range matches {
			e.addLocation(match)
		}
	}
	return e.Locations, nil
}
