package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/bootstrap-k8s/bootstrap/internal/config/tree"
)

func (d *decoder) scalar(n *tree.Node, v reflect.Value, in key) {
	if !d.expect(tree.Scalar, n, v) {
		return
	}
	target := v.Addr().Interface()
	secret, isSecret := target.(*Secret)
	if !isSecret && d.ownKeys && isReference(n) {
		d.reject(target, "Write the value itself.", "only a secret can be a reference such as %s", n.Text)
		return
	}
	text, err := textOf(n)
	switch {
	case err != nil:
		d.failed[target] = true
		d.Add(err)
	case isSecret:
		*secret = NewSecret(text)
		if !in.has(optionPublic) {
			n.At.Source.Secrets.Remember(text)
		}
	default:
		if d.ownKeys {
			text = strings.TrimSpace(text)
		}
		if err := setScalar(v, text, n.At.Source.Dir); err != nil {
			d.reject(target, "Correct the value.", "%q: %w", n.Text, err)
		}
	}
}

func setScalar(v reflect.Value, text, dir string) (err error) {
	switch target := v.Addr().Interface().(type) {
	case *Path:
		*target, err = resolvePath(text, dir)
	case *Duration:
		*target, err = parseDuration(text)
	case encoding.TextUnmarshaler:
		err = target.UnmarshalText([]byte(text))
	default:
		if v.Kind() == reflect.String {
			v.SetString(text)
			return nil
		}
		err = setNumberOrBoolean(v, strings.TrimSpace(text))
	}
	return err
}

// wholeNumber also takes 22.0, as programs that know only floats write it.
func wholeNumber(text string, bits int) (int64, error) {
	return strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, bits)
}

func setNumberOrBoolean(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.Bool:
		value, ok := yamlBoolean(strings.ToLower(text))
		if !ok {
			return errors.New("not true or false")
		}
		v.SetBool(value)
	case v.CanInt():
		value, err := wholeNumber(text, v.Type().Bits())
		if err != nil {
			return errors.New("not a whole number")
		}
		v.SetInt(value)
	case v.CanFloat():
		value, err := strconv.ParseFloat(text, v.Type().Bits())
		if err != nil {
			return errors.New("not a number")
		}
		v.SetFloat(value)
	default:
		return fmt.Errorf("cannot be read as %s", v.Type())
	}
	return nil
}
