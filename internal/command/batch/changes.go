package batch

import "datastash/plugin/role"

// versionedInput is an input that can tell, without reading it, whether its data has changed.
type versionedInput interface {
	// GetVersion returns the location that params select, and a text that changes with
	// its data. The version is empty if the location has no data.
	GetVersion(params role.Params) (location, version string)
}

// versionKey is one location of one input.
type versionKey struct {
	input    *input
	location string
}

// readsOnlyVersionedInputs reports whether the job has readers, and all their inputs are versioned.
func (j *Job) readsOnlyVersionedInputs() bool {
	for _, reader := range j.readers {
		for _, in := range reader.inputs {
			if _, isVersioned := in.Input.(versionedInput); !isVersioned {
				return false
			}
		}
	}
	return len(j.readers) > 0
}

// updateVersions records the version of each location that a batch with the parameters
// in rows would read, and reports whether any differs from its last record.
func (r *run) updateVersions(rows selected) (hasChanged bool) {
	for _, reader := range r.readers {
		for _, params := range reader.listParams(rows) {
			for _, in := range reader.inputs {
				location, version := in.Input.(versionedInput).GetVersion(params)
				if key := (versionKey{in, location}); r.versions[key] != version {
					r.versions[key] = version
					hasChanged = true
				}
			}
		}
	}
	return hasChanged
}
