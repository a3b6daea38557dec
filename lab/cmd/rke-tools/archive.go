package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// pack writes a zip whose members are named by their absolute paths, as the real tool's are.
func pack(archive string, files []string) error {
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		member, err := writer.CreateHeader(&zip.FileHeader{Name: file, Method: zip.Deflate, Modified: time.Now()})
		if err != nil {
			return err
		}
		if _, err := member.Write(content); err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return store(archive, &packed)
}

func unpack(archive, member, destination string) error {
	reader, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	for _, file := range reader.File {
		if file.Name != member {
			continue
		}
		content, err := file.Open()
		if err != nil {
			return err
		}
		return errors.Join(store(destination, content), content.Close())
	}
	return fmt.Errorf("%s does not hold %s", archive, member)
}

// store writes a private file, which appears only once it is whole.
func store(path string, content io.Reader) error {
	file, err := os.OpenFile(path+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
