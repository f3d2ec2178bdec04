package storage

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// RemotePath is a URL whose path is literal, as in s3://bucket/a?.csv: it has no
// percent-encoding, query or fragment.
type RemotePath struct {
	// Scheme is lowercase. Host may have a port.
	Scheme, Host string
	User         *url.Userinfo
	// Path lacks the slash that follows Host.
	Path string
}

// IsRemotePath reports whether location is a URL of a registered FS other than HTTP.
func IsRemotePath(location string) bool {
	return location != Stdin && !IsLocal(location) && !IsURL(location)
}

var errMalformedURL = errors.New("the URL is malformed; percent-encode the characters of its user and password, such as %2F for /")

// ParseRemotePath splits location. Its errors do not quote location, which may have a password.
func ParseRemotePath(location string) (RemotePath, error) {
	scheme, rest, _ := strings.Cut(location, "://")
	authority, path, _ := strings.Cut(rest, "/")
	u, err := url.Parse("//" + authority)
	if err != nil || u.Host == "" || strings.ContainsAny(authority, "?#") {
		return RemotePath{}, errMalformedURL
	}
	// In user:123/abc@host/file, the port would be the start of a password.
	if _, afterAt, _ := strings.Cut(path, "@"); u.User == nil && strings.Contains(u.Host, ":") && strings.Contains(afterAt, "/") {
		return RemotePath{}, errMalformedURL
	}
	return RemotePath{Scheme: strings.ToLower(scheme), Host: u.Host, User: u.User, Path: path}, nil
}

// String returns the location, with its password.
func (r RemotePath) String() string {
	return (&url.URL{Scheme: r.Scheme, User: r.User, Host: r.Host}).String() + "/" + r.Path
}

// HasOwnPassword reports whether location is a RemotePath with a password. Its FS
// then uses no credential of this process.
func HasOwnPassword(location string) bool {
	remote, err := ParseRemotePath(location)
	_, hasPassword := remote.User.Password()
	return IsRemotePath(location) && err == nil && hasPassword
}

// RemovePassword returns a RemotePath without its password, and any other location unchanged.
func RemovePassword(location string) string {
	if !HasOwnPassword(location) {
		return location
	}
	remote, _ := ParseRemotePath(location) // HasOwnPassword has parsed it
	remote.User = url.User(remote.User.Username())
	return remote.String()
}

// NormalizeRoot checks a value of --root, which is a directory or a RemotePath, and
// makes a directory absolute.
func NormalizeRoot(root string) (string, error) {
	if IsRemotePath(root) {
		if _, err := ParseRemotePath(root); err != nil {
			return "", fmt.Errorf("--root: %w", err)
		} else if HasOwnPassword(root) {
			return "", fmt.Errorf("--root %s must not have a password; use a key or DATASTASH_SFTP_PASSWORD", DisplayName(root))
		}
		return root, nil
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return "", fmt.Errorf("--root %s is not a directory", DisplayName(root))
	}
	return filepath.Abs(root)
}

// IsUnderRemoteRoot reports whether location has the scheme, user and host of one of
// roots, and lies below its path. A path with a .. element lies below none.
func IsUnderRemoteRoot(location string, roots []string) bool {
	remote, err := ParseRemotePath(location)
	elements := strings.FieldsFunc(remote.Path, func(r rune) bool { return r == '/' || r == '\\' })
	if err != nil || slices.Contains(elements, "..") {
		return false
	}
	return slices.ContainsFunc(roots, func(text string) bool {
		root, err := ParseRemotePath(text)
		isSameAccount := root.Scheme == remote.Scheme && root.Host == remote.Host && root.User.Username() == remote.User.Username()
		directory := strings.TrimSuffix("/"+root.Path, "/") + "/"
		return IsRemotePath(text) && err == nil && isSameAccount && strings.HasPrefix("/"+remote.Path, directory)
	})
}
