package httpclient

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
)

// BasicAuth returns the value of an Authorization header.
func BasicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// HasBasicAuth reports whether a request gives these credentials. Its time tells
// nothing of them, not even their length.
func HasBasicAuth(r *http.Request, user, password string) bool {
	givenUser, givenPassword, _ := r.BasicAuth()
	got, expected := sha256.Sum256([]byte(givenUser+":"+givenPassword)), sha256.Sum256([]byte(user+":"+password))
	return subtle.ConstantTimeCompare(got[:], expected[:]) == 1
}
