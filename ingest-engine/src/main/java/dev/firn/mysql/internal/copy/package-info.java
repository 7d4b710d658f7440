/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.copy;

import org.jspecify.annotations.NullMarked;
