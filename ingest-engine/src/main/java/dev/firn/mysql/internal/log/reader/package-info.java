/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.log.reader;

import org.jspecify.annotations.NullMarked;
