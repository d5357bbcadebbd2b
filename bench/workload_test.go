// Package bench_test holds the benchmarks of whole passes. bench/run times the program itself.
package bench_test

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func localOptions(in, out string, compression compress.Compression, deduplicate bool) restructure.Options {
	return restructure.Options{
		Source: source.Local(), Inputs: []string{in}, Target: target.Local(out, target.LocalOptions{}),
		Compression: compression, Log: slog.New(slog.DiscardHandler),
		Topic: func(string) restructure.TopicOptions {
			return restructure.TopicOptions{Deduplication: format.Deduplication{Enable: deduplicate}}
		},
	}
}

func newJob(b *testing.B, options restructure.Options) *restructure.Job {
	b.Helper()
	job, err := restructure.New(options)
	check(b, err)
	return job
}

// workload shares its folder with bench/run.
func workload(b *testing.B, shape string) string {
	b.Helper()
	folder := filepath.Join("..", ".tools", "workloads", shape+"-1")
	if _, err := os.Stat(folder); err != nil {
		check(b, exec.Command("./workload", shape, folder+".draft").Run())
		check(b, os.Rename(folder+".draft", folder))
	}
	return folder
}

// BenchmarkWorkload is for profiling what bench/run times.
func BenchmarkWorkload(b *testing.B) {
	for _, c := range []struct {
		name, shape string
		compression compress.Compression
		deduplicate bool
	}{
		{"sensor-csv", "sensor", compress.None(), false},
		{"sensor-gzip", "sensor", compress.Gzip(), false},
		{"sensor-deduplicated", "sensor", compress.Gzip(), true},
		{"scatter-gzip", "scatter", compress.Gzip(), false},
		{"forms-csv", "forms", compress.None(), false},
	} {
		b.Run(c.name, func(b *testing.B) {
			out := b.TempDir()
			options := localOptions(workload(b, c.shape), out, c.compression, c.deduplicate)
			b.Run("write", func(b *testing.B) {
				for b.Loop() {
					b.StopTimer()
					check(b, os.RemoveAll(out))
					b.StartTimer()
					check(b, newJob(b, options).Run(b.Context()))
				}
			})
			b.Run("verify", func(b *testing.B) {
				check(b, newJob(b, options).Run(b.Context()))
				for b.Loop() {
					if faults, err := newJob(b, options).Verify(b.Context(), false); err != nil || len(faults) > 0 {
						b.Fatal(faults, err)
					}
				}
			})
		})
	}
}
