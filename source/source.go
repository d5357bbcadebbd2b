// Package source finds and reads the files that Kafka Connect sinks leave
// on a local disk, in HDFS, in S3 or in Azure Blob Storage. It knows nothing of their content, or of the output.
// It deletes or rewrites a file only when it is asked to, and only the version that was listed.
package source

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"strconv"
	"syscall"
	"time"
)

// ErrChanged says that a file is no longer the version that was listed.
var ErrChanged = errors.New("the file changed after it was listed")

// Object is one version of a stored file.
type Object struct {
	// Path is slash-separated, and the same whichever input led to the file.
	Path     string
	Size     int64
	Modified time.Time
	// Version changes whenever the content may have changed.
	Version string
}

// Source is storage that holds sink files. Its methods are called concurrently,
// and retry transient faults themselves.
type Source interface {
	// Resolve gives the one spelling of an input, which the paths of its files start with.
	Resolve(input string) (string, error)

	// List yields the file at a resolved path, or all files below it, in any order.
	// It may leave out "+tmp", and hidden folders other than ".hoodie" and ".restructure".
	// If nothing is at the path, the error matches fs.ErrNotExist.
	List(ctx context.Context, path string) iter.Seq2[Object, error]

	// Open reads one version of the file, which may be newer than the listed one.
	// A transfer that is cut short must end in an error other than io.EOF, or the
	// file would be taken for damaged. If the file is gone, the error of Open or Read
	// matches fs.ErrNotExist.
	Open(ctx context.Context, file Object) (io.ReadCloser, error)

	// Delete removes the file if it still has the listed version, and returns
	// ErrChanged if not. A file that is already gone is no error.
	// Only the cleaner calls it.
	Delete(ctx context.Context, file Object) error
}

// TailLister is a Source whose listings cost money, and can start at a name.
// An [Index] lists such a source in full only now and then.
type TailLister interface {
	// ListAfter yields the files whose path starts with prefix and sorts after the given path.
	ListAfter(ctx context.Context, prefix, after string) iter.Seq2[Object, error]
}

// EndReader is a Source that may store a file's last Kafka offset beside the file.
type EndReader interface {
	// EndOffset gives the inclusive offset, or -1 if none is stored.
	EndOffset(ctx context.Context, file Object) (int64, error)
}

// Replacer is a Source whose files can be rewritten. Only an erasure does that.
type Replacer interface {
	// Replace gives a file new content, atomically and durably, if it still has
	// the listed version, and returns ErrChanged if not.
	Replace(ctx context.Context, file Object, content *io.SectionReader) error
}

// listing turns a walk, which returns the first error of emit, into a sequence.
func listing(walk func(emit func(Object) error) error) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		err := walk(func(file Object) error {
			if !yield(file, nil) {
				return fs.SkipAll
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.SkipAll) {
			yield(Object{}, err)
		}
	}
}

// fileObject describes a file on a file system, where size and time stand for the content.
func fileObject(path string, info fs.FileInfo) Object {
	modified := info.ModTime()
	version := strconv.FormatInt(info.Size(), 10) + "-" + strconv.FormatInt(modified.UnixNano(), 10)
	return Object{Path: path, Size: info.Size(), Modified: modified, Version: version}
}

// unlessGone drops the error about a file that vanished, or a link that leads nowhere.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ELOOP) {
		return nil
	}
	return err
}
