package export

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// ToFile gives a file its name only once write has delivered all that it can.
// Until then, and after a failure, an older file of that name stays as it was. Errors name the flag.
func ToFile(flag, name string, write func(io.Writer) error) error {
	permissions := fs.FileMode(0o666)
	if old, err := os.Stat(name); err == nil {
		if !old.Mode().IsRegular() { // a pipe or a device must not be replaced
			return toStream(flag, name, write)
		}
		name, err = filepath.EvalSymlinks(name)
		if err != nil {
			return fmt.Errorf("%s: %w", flag, err)
		}
		permissions = old.Mode().Perm()
	}
	partial := filepath.Join(filepath.Dir(name), ".partial-"+rand.Text())
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return fmt.Errorf("%s %s: %w", flag, name, errors.Unwrap(err))
	}
	defer func() { _, _ = file.Close(), os.Remove(partial) }() // both are done already, if all went well
	outcome := write(file)
	if outcome != nil && !errors.Is(outcome, tree.ErrDamaged) {
		return outcome
	}
	err = cmp.Or(file.Sync(), file.Close())
	if err == nil {
		err = os.Rename(partial, name)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", flag, name, err)
	}
	return outcome
}

func toStream(flag, name string, write func(io.Writer) error) error {
	stream, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return cmp.Or(write(stream), stream.Close())
}
