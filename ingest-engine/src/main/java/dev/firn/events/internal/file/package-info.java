/** DESCRIBE. */
@NullMarked
package dev.firn.events.internal.file;

import org.jspecify.annotations.NullMarked;
