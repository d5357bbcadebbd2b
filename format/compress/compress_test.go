package compress_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
)

var compressions = map[string]compress.Compression{
	"": compress.None(), ".gz": compress.Gzip(), ".zip": compress.Zip(), ".zst": compress.Zstd(),
}

var errFull = errors.New("no space left")

// memoryFile fails once it would outgrow its room, unless that is zero.
type memoryFile struct {
	data []byte
	room int
}

func (f *memoryFile) Write(p []byte) (int, error) {
	if f.room > 0 && len(f.data)+len(p) > f.room {
		return 0, errFull
	}
	f.data = append(f.data, p...)
	return len(p), nil
}

func (f *memoryFile) WriteAt(p []byte, offset int64) (int, error) {
	return copy(f.data[offset:], p), nil
}

// eagerEOF gives io.EOF along with the last byte, as io.ReaderAt allows and object stores do.
type eagerEOF []byte

func (data eagerEOF) ReadAt(p []byte, offset int64) (int, error) {
	n := copy(p, data[offset:])
	if int(offset)+n == len(data) {
		return n, io.EOF
	}
	return n, nil
}

func section(file []byte) *io.SectionReader {
	return io.NewSectionReader(eagerEOF(file), 0, int64(len(file)))
}

// lines gives at least size bytes of rows like a sensor's.
func lines(seed uint64, size int) (text []byte) {
	for random := rand.New(rand.NewPCG(seed, 0)); len(text) < size; {
		text = fmt.Appendf(text, "study,user-1,%d,%.4f\n", 1700000000+len(text), random.Float64())
	}
	return text
}

func finish(w io.WriteCloser, content []byte) error {
	for piece := range slices.Chunk(content, 70_001) {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return w.Close()
}

func writeTo(file *memoryFile, c compress.Compression, content []byte) error {
	w, err := c.NewWriter(file, "20200128_1300.csv"+c.Extension())
	if err != nil {
		return err
	}
	return finish(w, content)
}

func write(t *testing.T, c compress.Compression, content []byte) []byte {
	t.Helper()
	var file memoryFile
	if err := writeTo(&file, c, content); err != nil {
		t.Error(err)
	}
	return file.data
}

func read(c compress.Compression, file []byte) ([]byte, error) {
	r, err := c.NewReader(section(file))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// readAsOthersDo reads like the least forgiving programs: one gzip member, one zip entry.
func readAsOthersDo(extension string, file []byte) ([]byte, error) {
	stored := bytes.NewReader(file)
	switch extension {
	case ".gz":
		r, err := gzip.NewReader(stored)
		if err != nil {
			return nil, err
		}
		r.Multistream(false)
		content, err := io.ReadAll(r)
		if err == nil && stored.Len() > 0 {
			err = errors.New("bytes follow the first member")
		}
		return content, err
	case ".zip":
		archive, err := zip.NewReader(stored, stored.Size())
		if err != nil || len(archive.File) != 1 {
			return nil, errors.Join(err, errors.New("not an archive of one entry"))
		}
		entry, err := archive.Open("20200128_1300.csv.zip")
		if err != nil {
			return nil, err
		}
		return io.ReadAll(entry)
	case ".zst":
		return zstd.DecodeTo(nil, file)
	}
	return file, nil
}

func TestContentComesBackToUsAndToOthers(t *testing.T) {
	for extension, c := range compressions {
		if c.Extension() != extension {
			t.Errorf("got extension %q, want %q", c.Extension(), extension)
		}
		for _, size := range []int{0, 1, 128<<10 - 1, 128 << 10, 128<<10 + 1, 1 << 20} { // around the size of a chunk
			content := lines(1, size)[:size]
			file := write(t, c, content)
			ours, ourErr := read(c, file)
			theirs, theirErr := readAsOthersDo(extension, file)
			if err := errors.Join(ourErr, theirErr); err != nil || !bytes.Equal(ours, content) || !bytes.Equal(theirs, content) {
				t.Errorf("%q, %d bytes: we read %d and others %d, %v", extension, size, len(ours), len(theirs), err)
			}
		}
	}
}

func TestFilesWrittenAtOnceGetTheSameBytesAsAlone(t *testing.T) {
	for extension, c := range compressions {
		var writers sync.WaitGroup
		for seed := range uint64(4) {
			content := lines(seed, 600<<10)
			alone := write(t, c, content)
			writers.Go(func() {
				if !bytes.Equal(write(t, c, content), alone) {
					t.Errorf("%q: the bytes differ", extension)
				}
			})
		}
		writers.Wait()
	}
}

func TestACutFileIsNeverTakenForWhole(t *testing.T) {
	for _, c := range []compress.Compression{compress.Gzip(), compress.Zip(), compress.Zstd()} {
		file := write(t, c, lines(1, 300))
		for size := range file {
			if _, err := read(c, file[:size]); err == nil || errors.Is(err, io.EOF) {
				t.Errorf("%s cut at %d of %d: got %v", c.Extension(), size, len(file), err)
			}
		}
	}
}

func TestAFailedWriteIsReported(t *testing.T) {
	content := lines(1, 600<<10)
	for extension, c := range compressions {
		size := len(write(t, c, content))
		for _, room := range []int{1, size / 2, size - 9, size - 1} {
			if err := writeTo(&memoryFile{room: room}, c, content); !errors.Is(err, errFull) {
				t.Errorf("%q with room for %d of %d: got %v", extension, room, size, err)
			}
		}
	}
}

func foreignGzip(t *testing.T, content []byte) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := finish(gzip.NewWriter(&file), content); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAllMembersOfAForeignGzipFileAreRead(t *testing.T) {
	content, err := read(compress.Gzip(), slices.Concat(foreignGzip(t, []byte("a\n")), foreignGzip(t, []byte("b\n"))))
	if string(content) != "a\nb\n" || err != nil {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestAppendingKeepsTheOldBytesAndOneGzipMember(t *testing.T) {
	for _, c := range []compress.Compression{compress.None(), compress.Gzip()} {
		content := lines(0, 100)
		old := write(t, c, content)
		for i, size := range []int{1, 0, 600 << 10, 300} {
			var file memoryFile
			w, err := c.(compress.Appender).Append(&file, section(old))
			if w == nil || err != nil {
				t.Fatalf("%q, append %d: declined, %v", c.Extension(), i, err)
			}
			added := lines(uint64(i), size)
			content = append(content, added...)
			if err := finish(w, added); err != nil {
				t.Fatal(err)
			}
			if got, err := readAsOthersDo(c.Extension(), file.data); err != nil || !bytes.Equal(got, content) {
				t.Fatalf("%q, append %d: read %d of %d bytes, %v", c.Extension(), i, len(got), len(content), err)
			}
			const header, tail = 24, 10
			if !bytes.HasPrefix(file.data[header:], old[header:len(old)-tail]) {
				t.Errorf("%q, append %d: the old content was compressed again", c.Extension(), i)
			}
			old = file.data
		}
	}
}

func TestOnlyAFileKnownToBeWholeIsAppendedTo(t *testing.T) {
	ours := write(t, compress.Gzip(), lines(1, 300))
	for name, c := range map[string]struct {
		compress.Compression
		old []byte
	}{
		"empty":                 {compress.None(), nil},
		"open last line":        {compress.None(), []byte("{}\n{}")},
		"empty gzip":            {compress.Gzip(), nil},
		"foreign gzip":          {compress.Gzip(), foreignGzip(t, lines(1, 300))},
		"cut gzip":              {compress.Gzip(), ours[:len(ours)-1]},
		"two of ours, joined":   {compress.Gzip(), slices.Concat(ours, ours)},
		"ours, extended by cat": {compress.Gzip(), slices.Concat(ours, foreignGzip(t, []byte("a\n")))},
	} {
		var file memoryFile
		if w, err := c.Compression.(compress.Appender).Append(&file, section(c.old)); w != nil || err != nil || len(file.data) > 0 {
			t.Errorf("%s: got a writer: %t, %v, and %d bytes written", name, w != nil, err, len(file.data))
		}
	}
}

func TestAppendingToAFileThatShrankFails(t *testing.T) {
	for _, c := range []compress.Compression{compress.None(), compress.Gzip()} {
		old := write(t, c, lines(1, 300))
		shrunk := io.NewSectionReader(bytes.NewReader(old[:50]), 0, int64(len(old)))
		if _, err := c.(compress.Appender).Append(&memoryFile{}, shrunk); err == nil {
			t.Errorf("%q: no error", c.Extension())
		}
	}
}
