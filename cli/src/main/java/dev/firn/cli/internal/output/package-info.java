/** DESCRIBE. */
@NullMarked
package dev.firn.cli.internal.output;

import org.jspecify.annotations.NullMarked;
