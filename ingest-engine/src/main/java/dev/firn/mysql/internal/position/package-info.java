/** DESCRIBE. */
@NullMarked
package dev.firn.mysql.internal.position;

import org.jspecify.annotations.NullMarked;
