package report

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// writeFiles writes a report in each format, named after the end of its period.
func writeFiles(dir string, r *Report) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	base := filepath.Join(dir, "gatekeeper-"+r.To.UTC().Format("20060102T150405Z"))
	return errors.Join(writeWhole(base+".txt", r.WriteText), writeWhole(base+".html", r.WriteHTML), writeWhole(base+".json", r.WriteJSON))
}

// writeWhole never lets a reader see half a file.
func writeWhole(name string, write func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(name), ".partial-*")
	if err != nil {
		return err
	}
	// A file system without modes is no reason to lose the report.
	_ = temp.Chmod(0o640)
	if err = errors.Join(write(temp), temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	return nil
}
