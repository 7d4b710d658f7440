/** The text and JSON forms of values. */
@NullMarked
package dev.firn.columnar.text;

import org.jspecify.annotations.NullMarked;
