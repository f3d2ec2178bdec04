package state

import (
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
)

// SincedbKey starts the key of each position that was taken over from Logstash.
const SincedbKey = "logstash:"

// Sincedb is how far Logstash had read a file.
type Sincedb struct {
	Inode  string `json:"inode"`
	Offset int64  `json:"offset"`
	Path   string `json:"path,omitempty"`
}

// convertSincedb reads lines of: inode, major and minor device, offset, and in
// newer files the time of the last read and the path.
func (s *Store) convertSincedb(data []byte) error {
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) == "" {
			continue
		}
		parts := append(strings.SplitN(line, " ", 6), "", "", "", "", "")
		offset, err := strconv.ParseInt(parts[3], 10, 64)
		if err != nil {
			return errors.New("it is neither a file of positions nor a Logstash sincedb")
		}
		value, err := json.Marshal(Sincedb{parts[0], offset, parts[5]})
		if err != nil {
			return err
		}
		s.set(SincedbKey+strings.Join(parts[:3], ":"), value)
	}
	if err := os.WriteFile(s.path+".logstash", data, 0o600); err != nil {
		return err
	}
	return s.rewrite(s.values, nil)
}
