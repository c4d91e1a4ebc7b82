//! The native methods of the class `bloomline.Handle`.
//!
//! Text arrives as bytes of standard UTF-8, because JNI's own form of UTF-8 spells NUL and emoji in
//! another way. A Java object knows its native one by address, and frees it only once it is unreachable.
//! So `close` on one thread cannot free what a call on another thread is using.

mod convert;
mod object;

use bloomline_bindings::{Options, Result, catch_panic};
use jni::JNIEnv;
use jni::objects::{JBooleanArray, JByteArray, JClass, JObject, JString};
use jni::sys::{jboolean, jint, jlong};

use convert::{OrInternal, throwing};
use object::Object;

/// Returns the object at an address.
///
/// # Safety
///
/// The address must come from `open`, and Java must keep its handle reachable during the call.
#[inline(always)]
unsafe fn object_at<'a>(address: jlong) -> &'a Object {
    // SAFETY: only the cleaner of an unreachable handle frees the object.
    unsafe { &*(address as *const Object) }
}

/// Makes an object by a method of `parent`, or of nothing if that is 0, and returns its address.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_open(
    mut env: JNIEnv,
    _: JClass,
    parent: jlong,
    method: JString,
    options: JByteArray,
) -> jlong {
    throwing(&mut env, |env| {
        let method: String = env.get_string(&method).or_internal()?.into();
        let options = env.convert_byte_array(options).or_internal()?;
        // SAFETY: `Handle` keeps the parent reachable.
        let parent = (parent != 0).then(|| unsafe { object_at(parent) });
        let object = Object::open(env, parent, &method, Options::unpack(&options))?;
        Ok(Box::into_raw(Box::new(object)) as jlong)
    })
}

#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_free(_: JNIEnv, _: JClass, address: jlong) {
    // SAFETY: the cleaner calls this once, when no call can use the address any more.
    let object = unsafe { Box::from_raw(address as *mut Object) };
    let _nobody_is_left_to_tell = catch_panic(|| {
        drop(object);
        Ok(())
    });
}

/// Runs a method that takes no items, and puts its figures into a map.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_run(
    mut env: JNIEnv,
    _: JClass,
    address: jlong,
    method: JString,
    options: JByteArray,
    map: JObject,
) {
    // SAFETY: `Handle` keeps itself reachable.
    let object = unsafe { object_at(address) };
    throwing(&mut env, |env| {
        let method: String = env.get_string(&method).or_internal()?.into();
        let options = env.convert_byte_array(options).or_internal()?;
        let figures = object.run(env, &method, Options::unpack(&options))?;
        convert::fill_map(env, &map, figures).or_internal()
    });
}

/// Runs a method on the packed items in the first `length` bytes of an array.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_each<'local>(
    mut env: JNIEnv<'local>,
    _: JClass,
    address: jlong,
    method: JString,
    items: JByteArray,
    length: jint,
    options: JByteArray,
) -> JBooleanArray<'local> {
    // SAFETY: `Handle` keeps itself reachable.
    let object = unsafe { object_at(address) };
    throwing(&mut env, |env| {
        let method: String = env.get_string(&method).or_internal()?.into();
        let options = env.convert_byte_array(options).or_internal()?;
        let mut packed = vec![0; length as usize];
        convert::copy_bytes(env, &items, &mut packed)?;
        let answers = object.each(env, &method, &packed, Options::unpack(&options))?;
        convert::booleans(env, answers).or_internal()
    })
}

/// Adds or looks up an item of up to 40 bytes, which come in five words in little-endian order.
///
/// Reading a string or an array through JNI would take longer than the lookup itself.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_oneInWords(
    mut env: JNIEnv,
    _: JClass,
    address: jlong,
    is_add: jboolean,
    length: jint,
    word0: jlong,
    word1: jlong,
    word2: jlong,
    word3: jlong,
    word4: jlong,
) -> jboolean {
    // SAFETY: `Handle` keeps itself reachable.
    let object = unsafe { object_at(address) };
    let words = [word0, word1, word2, word3, word4].map(jlong::to_le_bytes);
    throwing(&mut env, |env| one(env, object, is_add, &words.as_flattened()[..length as usize]))
}

/// Adds or looks up an item of any length.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_oneInArray(
    mut env: JNIEnv,
    _: JClass,
    address: jlong,
    is_add: jboolean,
    array: JByteArray,
    length: jint,
) -> jboolean {
    // SAFETY: `Handle` keeps itself reachable.
    let object = unsafe { object_at(address) };
    throwing(&mut env, |env| {
        let (mut on_stack, mut on_heap) = ([0; 256], Vec::new());
        let item = on_stack.get_mut(..length as usize).unwrap_or_else(|| {
            on_heap.resize(length as usize, 0);
            &mut on_heap
        });
        convert::copy_bytes(env, &array, item)?;
        one(env, object, is_add, item)
    })
}

#[inline(always)]
fn one(env: &JNIEnv, object: &Object, is_add: jboolean, item: &[u8]) -> Result<jboolean> {
    if is_add != 0 { object.add(env, item) } else { object.contains(env, item) }.map(jboolean::from)
}

/// Returns the bytes of a standalone filter's file.
#[unsafe(no_mangle)]
unsafe extern "system" fn Java_bloomline_Handle_toBytes<'local>(
    mut env: JNIEnv<'local>,
    _: JClass,
    address: jlong,
) -> JByteArray<'local> {
    // SAFETY: `Handle` keeps itself reachable.
    let object = unsafe { object_at(address) };
    throwing(&mut env, |env| convert::byte_array(env, &object.to_bytes()?))
}
